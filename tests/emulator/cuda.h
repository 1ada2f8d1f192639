// CUDA C's keywords and built-ins for g++. What is missing here is missing on purpose or not
// needed yet: exp, log and atan2 would differ between back ends, and so would atomics on floats.
#include "runtime.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static
#define __constant__ const
#define threadIdx (emulator::thread_index())
#define blockIdx (emulator::block_index())
#define blockDim (emulator::block_size())
#define gridDim (emulator::grid_size())
#define UNCHECKED __attribute__((no_sanitize("thread", "undefined"), noinline))

typedef unsigned long size_t;
constexpr int warpSize = 32;

#define VECTORS(name, T)                                                      \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                        \
    struct alignas(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 { T x, y, z, w; }; \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(uchar, unsigned char) VECTORS(short, short) VECTORS(ushort, unsigned short)
VECTORS(int, int) VECTORS(uint, unsigned) VECTORS(float, float) VECTORS(double, double)
VECTORS(longlong, long long) VECTORS(ulonglong, unsigned long long)

#define ORDERED(T)                                   \
    inline T min(T a, T b) { return b < a ? b : a; } \
    inline T max(T a, T b) { return b > a ? b : a; }
ORDERED(int) ORDERED(unsigned) ORDERED(long long) ORDERED(unsigned long long)
ORDERED(float) ORDERED(double)

#define ROUNDING(name)                                                \
    inline float name##f(float x) { return __builtin_##name##f(x); }  \
    inline float name(float x) { return __builtin_##name##f(x); }     \
    inline double name(double x) { return __builtin_##name(x); }
ROUNDING(sqrt) ROUNDING(floor) ROUNDING(ceil) ROUNDING(rint) ROUNDING(trunc) ROUNDING(fabs)

template <typename To, typename From>
inline To same_bits(From value) { return __builtin_bit_cast(To, value); }

inline int abs(int x) { return x < 0 ? -x : x; }
inline long long abs(long long x) { return x < 0 ? -x : x; }
inline long long llabs(long long x) { return abs(x); }
inline long long llrint(double x) { return (long long)rint(x); }
inline long long __double2ll_rn(double x) { return (long long)rint(x); }
inline int __double2int_rn(double x) { return (int)rint(x); }
inline int __float2int_rn(float x) { return (int)rint(x); }
inline float fminf(float a, float b) { return __builtin_fminf(a, b); }
inline float fmaxf(float a, float b) { return __builtin_fmaxf(a, b); }
inline double fmin(double a, double b) { return __builtin_fmin(a, b); }
inline double fmax(double a, double b) { return __builtin_fmax(a, b); }
inline int __float_as_int(float x) { return same_bits<int>(x); }
inline unsigned __float_as_uint(float x) { return same_bits<unsigned>(x); }
inline float __int_as_float(int x) { return same_bits<float>(x); }
inline float __uint_as_float(unsigned x) { return same_bits<float>(x); }
inline long long __double_as_longlong(double x) { return same_bits<long long>(x); }
inline double __longlong_as_double(long long x) { return same_bits<double>(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}
template <typename T>
inline T __ldg(const T* address) { return *address; }

#define ATOMIC(name, T, result)                      \
    UNCHECKED inline T name(T* address, T value) {   \
        emulator::before_atomic(address, sizeof(T)); \
        T old = *address;                            \
        *address = result;                           \
        return old;                                  \
    }
#define ATOMIC_EXTREMES(T)                          \
    ATOMIC(atomicMin, T, value < old ? value : old) \
    ATOMIC(atomicMax, T, value > old ? value : old)
#define ATOMICS(T)                                                \
    ATOMIC_EXTREMES(T)                                            \
    ATOMIC(atomicAdd, T, (T)((unsigned long long)old + value))    \
    ATOMIC(atomicAnd, T, old & value)                             \
    ATOMIC(atomicOr, T, old | value)                              \
    ATOMIC(atomicXor, T, old ^ value)                             \
    ATOMIC(atomicExch, T, value)                                  \
    UNCHECKED inline T atomicCAS(T* address, T expected, T value) { \
        emulator::before_atomic(address, sizeof(T));              \
        T old = *address;                                         \
        if (old == expected) *address = value;                    \
        return old;                                               \
    }
ATOMICS(int) ATOMICS(unsigned) ATOMICS(unsigned long long) ATOMIC_EXTREMES(long long)
ATOMIC(atomicSub, int, old - value) ATOMIC(atomicSub, unsigned, old - value)

inline void __threadfence() {}
inline void __threadfence_block() {}
#define __syncthreads() ((void)emulator::barrier(false, __LINE__))
#define __syncthreads_count(vote) (emulator::barrier(vote, __LINE__).yes)
#define __syncthreads_or(vote) (__syncthreads_count(vote) > 0)
#define __syncthreads_and(vote) (!__syncthreads_or(!(vote)))

inline void __syncwarp(unsigned mask = ~0u) { emulator::collective(emulator::SYNC, mask, 0, 0); }
inline unsigned __ballot_sync(unsigned mask, int vote) {
    return emulator::collective(emulator::BALLOT, mask, vote != 0, 0);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <typename T>
UNCHECKED T exchanged(emulator::Collective kind, unsigned mask, T value, int source) {
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof(T));
    bits = emulator::collective(kind, mask, bits, source);
    __builtin_memcpy(&value, &bits, sizeof(T));
    return value;
}
template <typename T>
inline unsigned __match_any_sync(unsigned mask, T value) {
    return emulator::collective(emulator::MATCH, mask, (unsigned long long)value, 0);
}
template <typename T>
inline auto __shfl_sync(unsigned mask, T value, int source, int width = 32) {
    int first = emulator::lane() & -width;
    return exchanged(emulator::SHUFFLE, mask, +value, first + (source & (width - 1)));
}
template <typename T>
inline auto __shfl_up_sync(unsigned mask, T value, unsigned step, int width = 32) {
    int own = emulator::lane() % width;
    return __shfl_sync(mask, value, own >= (int)step ? own - step : own, width);
}
template <typename T>
inline auto __shfl_down_sync(unsigned mask, T value, unsigned step, int width = 32) {
    int own = emulator::lane() % width;
    return __shfl_sync(mask, value, own + (int)step < width ? own + step : own, width);
}
template <typename T>
inline auto __shfl_xor_sync(unsigned mask, T value, int flipped, int width = 32) {
    return __shfl_sync(mask, value, emulator::lane() ^ flipped, width);
}

// The linker's marks: this library's first byte, its zeroed statics, and its end.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];
extern "C" __attribute__((used)) const emulator::Module emulated_module = {
    __ehdr_start, __bss_start, _end};

// A kernel's argument lies in eight bytes, and becomes whatever its parameter is.
struct Argument {
    const unsigned long long* slot;
    template <typename T>
    UNCHECKED operator T() const {
        T value;
        __builtin_memcpy(&value, slot, sizeof(T));
        return value;
    }
};
