// Label images to runs, and runs to images and to one another.
#include "frames.cuh"

// A warp walks over its stretch of items. Without `totals` it counts those that pass the test.
// With them, the running sum of those counts, it calls `visit(item, passes, how many before do)`.
template <typename Test, typename Visit>
__device__ inline void walk(int items, i32* counts, const i32* totals, Test test, Visit visit) {
    int stretch = stretch_number();
    if ((i64)stretch * STRETCH >= items) return;
    int passed = totals && stretch ? totals[stretch - 1] : 0;
    for (int step = 0; step < STEPS; ++step) {
        int at = item_at(step);
        bool passes = at < items && test(at);
        u32 found = __ballot_sync(ALL_LANES, passes);
        if (totals && at < items) visit(at, passes, passed + __popc(found & lanes_before()));
        passed += __popc(found);
    }
    if (!totals && lane_index() == 0) counts[stretch] = passed;
}

// Items are pixels. Each run's first pixel opens it, and closes the run before.
extern "C" __global__ void encode(const u8* __restrict__ values, int bytes, int width, int pixels,
                                  i32* counts, const i32* totals, i32* firsts, i32* runs) {
    walk(pixels, counts, totals, [&](int at) {
        return at % width == 0 || load_bits(values, bytes, at) != load_bits(values, bytes, at - 1);
    }, [&](int at, bool starts, int run) {
        Run* out = (Run*)runs;
        if (at == pixels - 1) out[run + starts - 1].stop = width;
        if (!starts) return;
        firsts[run] = at, out[run].row = at / width, out[run].start = at % width;
        if (run) out[run - 1].stop = at % width ? at % width : width;
    });
}

// Items are the runs of partitions: (first pixel, label).
extern "C" __global__ void collect(const i32* __restrict__ tiling, const i32* __restrict__ offsets,
                                   int layers, const i32* __restrict__ frames, int photos,
                                   const i32* __restrict__ slots, int count, i32* counts,
                                   const i32* totals, i32* keys, i32* runs) {
    const i32* region_offsets = offsets + layers + 1;
    int layer = owner_of(stretch_number() * STRETCH, offsets, layers), slot = -1;
    walk(count, counts, totals, [&](int at) {
        while (at >= offsets[layer + 1]) ++layer;
        int label = tiling[2 * (i64)at + 1];
        slot = label ? slots[region_offsets[layer] + label - 1] : -1;
        return slot >= 0;
    }, [&](int at, bool kept, int to) {
        if (!kept) return;
        LayerRun run = layer_run(at, tiling, offsets, layers, frames, photos);
        keys[to] = slot;
        Place first = run.first;
        ((Run*)runs)[to] = {first.frame.top + first.y, first.x, first.x + run.length};
    });
}

// A thread moves one run to its sorted place, and notes where a key begins.
extern "C" __global__ void group(const i32* __restrict__ keys, const i32* __restrict__ runs,
                                 const i64* __restrict__ order, int count,
                                 i32* __restrict__ offsets, i32* __restrict__ grouped) {
    i64 at = thread_number();
    if (at >= count) return;
    int key = keys[order[at]];
    ((Run*)grouped)[at] = ((const Run*)runs)[order[at]];
    if (at == 0 || keys[order[at - 1]] != key) offsets[key] = at;
    if (at == count - 1) offsets[key + 1] = count;
}

// A warp paints a run.
extern "C" __global__ void lowest_ranks(const i32* __restrict__ offsets,
                                        const i32* __restrict__ runs, int regions,
                                        const i32* __restrict__ ranks,
                                        const i32* __restrict__ frames, int photos, i32* out) {
    i64 at = thread_number() / WARP;
    if (at >= offsets[regions]) return;
    Run run = ((const Run*)runs)[at];
    int rank = ranks[owner_of(at, offsets, regions)];
    i32* row = out + start_of_row(run.row, frames, photos);
    for (int x = run.start + lane_index(); x < run.stop; x += WARP) atomicMin(row + x, rank);
}

// A warp does a region. Its lanes first sift 32 others, then share out the region's runs to
// intersect it with each one that is left.
extern "C" __global__ void best_fits(const i32* __restrict__ offsets, const i32* __restrict__ runs,
                                     const i64* __restrict__ areas, int regions,
                                     const i32* __restrict__ other_offsets,
                                     const i32* __restrict__ other_runs,
                                     const i64* __restrict__ sizes, int others,
                                     i32* __restrict__ fits) {
    i64 region = thread_number() / WARP;
    if (region >= regions) return;
    const Run *own = (const Run*)runs, *theirs = (const Run*)other_runs;
    int first = offsets[region], stop = offsets[region + 1], best = -1;
    i64 area = areas[region], best_shared = 0, best_union = 1;
    for (int batch = 0; batch < others; batch += WARP) {
        int sifted = batch + lane_index();
        bool may_fit = sifted < others && 2 * sizes[sifted] > area &&
                       theirs[other_offsets[sifted]].row <= own[stop - 1].row &&
                       theirs[other_offsets[sifted + 1] - 1].row >= own[first].row;
        for (u32 left = __ballot_sync(ALL_LANES, may_fit); left; left &= left - 1) {
            int other = batch + __ffs(left) - 1, part = 0;
            int low = other_offsets[other], high = other_offsets[other + 1];
            for (int at = first + lane_index(); at < stop; at += WARP)
                part += shared_pixels(own[at], theirs, low, high);
            i64 shared = warp_sum(part), united = area + sizes[other] - shared;
            if (2 * shared > area && shared * best_union > best_shared * united)
                best = other, best_shared = shared, best_union = united;
        }
    }
    if (lane_index() == 0) fits[region] = best;
}
