// How the regions of one layer carry over into the next.
//
// `bases` has two rows of `layers` entries, fine and coarse: a layer's base plus a label is an
// index into the tables of regions.
#include "rows.cuh"

// Count the pixels of each pair of regions in a hash table, whose key 0 marks a free slot. It has
// more slots than there can be pairs. A warp does a stretch of layer blockIdx.y.
extern "C" __global__ void count_pairs(const i32* __restrict__ fine, const i32* __restrict__ coarse,
                                       const i32* __restrict__ bases, int pixels, u32 slots,
                                       u64* keys, i32* counts) {
    if (stretch_number() * STRETCH >= pixels) return;
    int layer = blockIdx.y, fine_base = bases[layer], coarse_base = bases[gridDim.y + layer];
    fine += (i64)layer * pixels, coarse += (i64)layer * pixels;
    u64 pairs[STEPS] = {};
#pragma unroll
    for (int step = 0; step < STEPS; ++step)  // all loads are under way before the first is used
        if (int at = item_at(step); at < pixels)
            pairs[step] = (u64)(fine_base + fine[at] + 1) << 32 | (u32)(coarse_base + coarse[at]);

    auto overlap = held_count<u64>([=](u64 pair, int count) {
        u64 mixed = pair * 0x9e3779b97f4a7c15ull;
        u32 slot = __umul64hi((mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15ull, slots);
        for (;; slot = slot + 1 < slots ? slot + 1 : 0) {
            u64 held = atomicCAS(keys + slot, 0, pair);
            if (!held || held == pair) break;
        }
        atomicAdd(counts + slot, count);
    });
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
        u32 led = lanes_led(pairs[step]);
        if (pairs[step]) overlap.add(pairs[step], __popc(led));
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

// A thread does a fine region. No two can share more than half of one coarse region.
extern "C" __global__ void link_tracks(const i32* __restrict__ areas,
                                       const i32* __restrict__ coarse_areas,
                                       const u64* __restrict__ pairs, int regions, int first_fine,
                                       int first_coarse, i32* __restrict__ links,
                                       i32* __restrict__ parents, i32* __restrict__ predecessors) {
    i64 region = thread_number();
    if (region >= regions) return;
    int best = ~(u32)pairs[region], overlap = pairs[region] >> 32;
    bool linked = 3 * overlap > areas[region] + coarse_areas[best];
    parents[first_fine + region] = first_coarse + best;
    links[region] = linked ? best : -1;
    if (linked) predecessors[first_coarse + best] = first_fine + region;
}

// A warp follows a stretch through the layers, with the ages in registers.
extern "C" __global__ void count_cores(const i32* __restrict__ fine, const i32* __restrict__ coarse,
                                       const i32* __restrict__ bases, int layers, int pixels,
                                       const i32* __restrict__ links, int least_age,
                                       u8* __restrict__ ages, i32* cores) {
    if (stretch_number() * STRETCH >= pixels) return;
    int own_ages[STEPS], regions[STEPS];
#pragma unroll
    for (int step = 0; step < STEPS; ++step)
        own_ages[step] = item_at(step) < pixels ? ages[item_at(step)] : 0;

    auto core = held_count_in(cores);
    for (int layer = 0; layer < layers; ++layer) {
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
            regions[step] = -1;
            if (item_at(step) >= pixels) continue;
            i64 pixel = (i64)layer * pixels + item_at(step);
            regions[step] = bases[layers + layer] + coarse[pixel];
            bool followed = links[bases[layer] + fine[pixel]] == regions[step];
            own_ages[step] = followed ? own_ages[step] + 1 : 0;
        }
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
            u32 old = __ballot_sync(ALL_LANES, regions[step] >= 0 && own_ages[step] >= least_age);
            if (old) core.add(regions[step], __popc(lanes_led(regions[step]) & old));
        }
    }
#pragma unroll
    for (int step = 0; step < STEPS; ++step)
        if (item_at(step) < pixels) ages[item_at(step)] = own_ages[step];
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
