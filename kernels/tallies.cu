// Counts and sums for every region of partitions: see backend/numpy/tallies.py.
#include "frames.cuh"

constexpr int MAX_SIDE = 1 << 16;

// It starts as zeros, so the first row and column are kept as their distances from MAX_SIDE.
struct Extent {
    i64 row_sum, column_sum;  // the latter twice
    i32 top, left, bottom, right, runs, photo;
};

// A thread adds a run to its region.
extern "C" __global__ void add_extents(const i32* __restrict__ runs,
                                       const i32* __restrict__ offsets, int layers,
                                       const i32* __restrict__ frames, int photos, i32* sums) {
    if (thread_number() >= offsets[layers]) return;
    LayerRun run = layer_run(thread_number(), runs, offsets, layers, frames, photos);
    if (run.region < 0) return;
    Extent& extent = ((Extent*)sums)[run.region];
    int y = run.first.y, start = run.first.x, stop = start + run.length;
    atomic_add(&extent.row_sum, (i64)run.length * y);
    atomic_add(&extent.column_sum, (i64)run.length * (start + stop - 1));
    atomicMax(&extent.top, MAX_SIDE - y), atomicMax(&extent.left, MAX_SIDE - start);
    atomicMax(&extent.bottom, y + 1), atomicMax(&extent.right, stop);
    if (atomicAdd(&extent.runs, 1) == 0) extent.photo = run.first.photo;
}

// A thread finishes a region.
extern "C" __global__ void write_extents(const i32* __restrict__ sums,
                                         const i32* __restrict__ areas, int regions,
                                         const i32* __restrict__ frames, i32* __restrict__ out) {
    i64 region = thread_number();
    if (region >= regions) return;
    Extent extent = ((const Extent*)sums)[region];
    Frame frame = frame_of(frames, extent.photo);
    int area = areas[region], row = extent.row_sum / area, column = extent.column_sum / (2 * area);
    const int found[] = {MAX_SIDE - extent.top, MAX_SIDE - extent.left, extent.bottom, extent.right,
                         area, extent.runs, frame.start + row * frame.width + column};
    for (int k = 0; k < 7; ++k) out[(i64)k * regions + region] = found[k];
}

// A thread adds up one channel of a run, so neighbouring threads read neighbouring bytes.
extern "C" __global__ void totals(const i32* __restrict__ runs, const i32* __restrict__ offsets,
                                  int layers, const i32* __restrict__ frames, int photos,
                                  const u8* __restrict__ values,
                                  const i32* __restrict__ value_frames, int depth, i32* sums) {
    i64 at = thread_number();
    if (at >= (i64)offsets[layers] * depth) return;
    LayerRun run = layer_run(at / depth, runs, offsets, layers, frames, photos);
    if (run.region < 0) return;
    Frame own = run.first.frame, map = frame_of(value_frames, run.first.photo);
    int row = nearest(run.first.y, map.height, own.height), channel = at % depth, total = 0;
    const u8* cells = values + (i64)(map.start + row * map.width) * depth + channel;
    for (int x = run.first.x; x < run.first.x + run.length; ++x)
        total += cells[(i64)nearest(x, map.width, own.width) * depth];
    atomicAdd(sums + (i64)run.region * depth + channel, total);
}

// A thread takes a pixel. One atomic stands for neighbouring lanes of one region and class.
extern "C" __global__ void class_counts(const i32* __restrict__ labels,
                                        const i16* __restrict__ classes, int pixels, int count,
                                        i32* counts) {
    i64 at = thread_number();
    i64 pair = at < pixels && classes[at] >= 0 ? (i64)(labels[at] - 1) * count + classes[at] : -1;
    u32 led = lanes_led(pair);
    if (led && pair >= 0) atomicAdd(counts + pair, __popc(led));
}
