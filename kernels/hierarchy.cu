// How the regions of one layer carry over into the next.
//
// `bases` has two rows of `planes` entries, fine and coarse: a plane's base plus a label is an index
// into the tables of regions.
#include "rows.cuh"

constexpr int STEPS = 4;  // pixels of a thread, so that their loads are under way together

// Count the pixels of each pair of regions in a hash table, whose key 0 marks a free slot. It has
// more slots than there can be pairs. A block does STEPS pixels a thread of plane blockIdx.y.
extern "C" __global__ void count_pairs(const i32* __restrict__ fine, const i32* __restrict__ coarse,
                                       const i32* __restrict__ bases, int pixels, u32 slots,
                                       u64* keys, i32* counts) {
    int plane = blockIdx.y, fine_base = bases[plane], coarse_base = bases[gridDim.y + plane];
    u64 pairs[STEPS];
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
        int at = (blockIdx.x * STEPS + step) * blockDim.x + threadIdx.x;
        i64 pixel = (i64)plane * pixels + at;
        pairs[step] = at < pixels ? (u64)(fine_base + fine[pixel] + 1) << 32 |
                                        (u32)(coarse_base + coarse[pixel]) : 0;
    }
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
        u64 pair = pairs[step];
        u32 led = lanes_led(pair);
        if (!led || !pair) continue;
        u64 mixed = pair * 0x9e3779b97f4a7c15ull;
        u32 slot = __umul64hi((mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15ull, slots);
        for (;; slot = slot + 1 < slots ? slot + 1 : 0) {
            u64 held = atomicCAS(keys + slot, 0, pair);
            if (!held || held == pair) break;
        }
        atomicAdd(counts + slot, __popc(led));
    }
}

// A thread offers its slot's pair to the fine region: most pixels win, then the first coarse one.
extern "C" __global__ void offer_pairs(const u64* __restrict__ keys, const i32* __restrict__ counts,
                                       u32 slots, u64* best) {
    i64 slot = thread_number();
    u64 count = slot < slots ? counts[slot] : 0;
    if (count) atomicMax(best + (keys[slot] >> 32) - 1, count << 32 | ~(u32)keys[slot]);
}

// A thread does a fine region.
extern "C" __global__ void unpack_best(const u64* __restrict__ best, int regions,
                                       i32* __restrict__ parents, i32* __restrict__ overlaps) {
    i64 region = thread_number();
    if (region >= regions) return;
    parents[region] = ~(u32)best[region];
    overlaps[region] = best[region] >> 32;
}

// A thread follows one pixel of photo blockIdx.y through the layers, with its age in a register.
extern "C" __global__ void count_cores(const i32* __restrict__ fine, const i32* __restrict__ coarse,
                                       const i32* __restrict__ bases, int planes, int pixels,
                                       const i32* __restrict__ links, int least_age,
                                       u8* __restrict__ ages, i32* cores) {
    int at = thread_number(), photo = blockIdx.y;
    bool inside = at < pixels;
    u8 age = inside ? ages[(i64)photo * pixels + at] : 0;
    for (int plane = photo; plane < planes; plane += gridDim.y) {
        int region = -1;
        if (inside) {
            i64 pixel = (i64)plane * pixels + at;
            region = bases[planes + plane] + coarse[pixel];
            age = links[bases[plane] + fine[pixel]] == region ? age + 1 : 0;
        }
        u32 old_enough = __ballot_sync(ALL_LANES, inside && age >= least_age);
        if (!old_enough) continue;
        u32 counted = lanes_led(region) & old_enough;
        if (counted) atomicAdd(cores + region, __popc(counted));
    }
    if (inside) ages[(i64)photo * pixels + at] = age;
}

// A thread follows one chain.
extern "C" __global__ void follow(const i32* __restrict__ pointers, const i32* __restrict__ starts,
                                  int count, i32* __restrict__ ends) {
    i64 chain = thread_number();
    if (chain >= count) return;
    int at = starts[chain];
    while (pointers[at] != at) at = pointers[at];
    ends[chain] = at;
}
