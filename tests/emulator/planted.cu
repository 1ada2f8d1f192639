// Small kernels that are right when `fault` is 0, and have a planted fault when it is 1.
#include "common.cuh"

extern "C" __global__ void missing_barrier(i32* out, int fault) {
    __shared__ i32 tile[64];
    tile[threadIdx.x] = threadIdx.x;
    if (!fault) __syncthreads();
    out[thread_number()] = tile[63 - threadIdx.x];
}

extern "C" __global__ void missing_warp_barrier(i32* out, int fault) {
    extern __shared__ i32 tile[];
    tile[threadIdx.x] = threadIdx.x;
    if (!fault) __syncwarp();
    out[thread_number()] = tile[threadIdx.x ^ 1];
}

extern "C" __global__ void global_overrun(i32* out, int fault) {
    out[thread_number() + fault] = 1;
}

extern "C" __global__ void shared_overrun(i32* out, int fault) {
    __shared__ i32 tile[64];
    tile[threadIdx.x + fault] = 1;
    __syncthreads();
    out[thread_number()] = tile[threadIdx.x];
}

extern "C" __global__ void plain_store_for_atomic(i32* out, int fault) {
    if (fault) out[blockIdx.x] += 1;
    else atomicAdd(out + blockIdx.x, 1);
}

extern "C" __global__ void race_between_blocks(i32* out, int fault) {
    if (threadIdx.x) return;
    if (fault) *out += 1;
    else atomicAdd(out, 1);
}

extern "C" __global__ void divergent_shuffle(i32* out, int fault) {
    if (!fault || lane_index() < 16) out[thread_number()] = warp_sum(lane_index());
}

extern "C" __global__ void divergent_barrier(i32* out, int fault) {
    if (fault && threadIdx.x % 2) __syncthreads();
    else out[thread_number()] = __syncthreads_count(threadIdx.x < 10);
}

extern "C" __global__ void index_overflow(i32* out, int fault) {
    int plane = threadIdx.x, pixels = 1 << 28;
    out[thread_number()] = (fault ? plane * pixels : (i64)plane * pixels) >> 28;
}

extern "C" __global__ void misaligned_vector(i32* out, int fault) {
    if (thread_number() < 31) ((int4*)(out + fault))[thread_number()] = make_int4(1, 2, 3, 4);
}

extern "C" __global__ void running_sums(i32* out, int fault) {
    int total;
    int before = block_sum_before((int)threadIdx.x, total);
    out[thread_number()] = before + total + __popc(__match_any_sync(ALL_LANES, lane_index() / 4));
}
