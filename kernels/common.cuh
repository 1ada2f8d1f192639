// Types and helpers that every kernel shares. NVRTC has no stdint.h.
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;

constexpr int WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;

// The helpers below are for one-dimensional blocks of whole warps.
__device__ inline int lane_index() { return threadIdx.x % WARP; }
__device__ inline int warp_index() { return threadIdx.x / WARP; }
__device__ inline i64 thread_number() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline u32 lanes_before() { return (1u << lane_index()) - 1; }

// CUDA has no atomicAdd for signed 64 bits; two's complement makes the unsigned one serve.
__device__ inline void atomic_add(i64* total, i64 amount) { atomicAdd((u64*)total, (u64)amount); }

// For memory that other threads touch at the same time, so that no register holds a stale copy.
template <typename T>
__device__ inline T load_fresh(const T* address) { return *(const volatile T*)address; }
template <typename T>
__device__ inline void store_fresh(T* address, T value) { *(volatile T*)address = value; }

// Every lane calls these, and every lane gets the answer.
template <typename T>
__device__ inline T warp_sum(T value) {
    for (int step = WARP / 2; step; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

template <typename T>
__device__ inline T warp_min(T value) {
    for (int step = WARP / 2; step; step /= 2)
        value = min(value, __shfl_xor_sync(ALL_LANES, value, step));
    return value;
}

template <typename T>
__device__ inline T warp_max(T value) {
    for (int step = WARP / 2; step; step /= 2)
        value = max(value, __shfl_xor_sync(ALL_LANES, value, step));
    return value;
}

// The sum over this lane and those before it.
template <typename T>
__device__ inline T warp_running_sum(T value) {
    for (int step = 1; step < WARP; step *= 2) {
        T earlier = __shfl_up_sync(ALL_LANES, value, step);
        if (lane_index() >= step) value += earlier;
    }
    return value;
}

// The sum over the threads before this one, and the block's total. Every thread calls it.
template <typename T>
__device__ inline T block_sum_before(T value, T& total) {
    __shared__ T warp_totals[WARP];
    T running = warp_running_sum(value);
    if (lane_index() == WARP - 1) warp_totals[warp_index()] = running;
    __syncthreads();
    T before = running - value;
    total = 0;
    for (int warp = 0; warp < (int)blockDim.x / WARP; ++warp) {
        T part = warp_totals[warp];
        if (warp < warp_index()) before += part;
        total += part;
    }
    __syncthreads();
    return before;
}
