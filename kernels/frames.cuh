// Pictures of any sizes that follow one another in a flat array: see backend/stacks.py.
#include "rows.cuh"

// A table of frames has a row for each picture, and one more that starts where the last one ends.
struct alignas(16) Frame { i32 height, width, start, top; };

__device__ inline Frame frame_of(const i32* __restrict__ frames, int photo) {
    return ((const Frame*)frames)[photo];
}

__device__ inline int photo_of_pixel(int pixel, const i32* __restrict__ frames, int photos) {
    return first_passing(0, photos - 1, [&](int photo) {
        return ((const Frame*)frames)[photo + 1].start > pixel;
    });
}

// A pixel's picture, and its row and column there.
struct Place {
    Frame frame;
    int photo, y, x;
};

__device__ inline Place place_of(int pixel, const i32* __restrict__ frames, int photos) {
    int photo = photo_of_pixel(pixel, frames, photos);
    Frame frame = frame_of(frames, photo);
    return {frame, photo, (pixel - frame.start) / frame.width, (pixel - frame.start) % frame.width};
}

// The first pixel of a row of the pictures stacked top to bottom.
__device__ inline int start_of_row(int row, const i32* __restrict__ frames, int photos) {
    Frame frame = frame_of(frames, first_passing(0, photos - 1, [&](int photo) {
        return ((const Frame*)frames)[photo + 1].top > row;
    }));
    return frame.start + (row - frame.top) * frame.width;
}

// The top-left pixel of tile blockIdx.x. `firsts` has the number of each picture's first tile.
__device__ inline Place place_of_tile(int rows, int columns, const i32* __restrict__ firsts,
                                      const i32* __restrict__ frames, int photos) {
    int photo = owner_of(blockIdx.x, firsts, photos), tile = blockIdx.x - firsts[photo];
    Frame frame = frame_of(frames, photo);
    int across = (frame.width + columns - 1) / columns;
    return {frame, photo, tile / across * rows, tile % across * columns};
}

// The index that lies under the centre of index `at`, when `source` of them cover `target`.
__device__ inline int nearest(int at, int source, int target) {
    return source == target ? at : (int)((2ull * at + 1) * source / (2ull * target));
}

// A run of `Partitions.runs`, with its region's row in their tables: -1 for the label 0.
struct LayerRun {
    Place first;
    int length, region;
};

// `offsets` has two rows of layers + 1 entries: each layer's first run, and its first region.
__device__ inline LayerRun layer_run(int at, const i32* __restrict__ runs,
                                     const i32* __restrict__ offsets, int layers,
                                     const i32* __restrict__ frames, int photos) {
    int layer = owner_of(at, offsets, layers);
    int start = runs[2 * (i64)at], label = runs[2 * (i64)at + 1];
    int stop = at + 1 < offsets[layer + 1] ? runs[2 * (i64)at + 2] : frame_of(frames, photos).start;
    int region = label ? offsets[layers + 1 + layer] + label - 1 : -1;
    return {place_of(start, frames, photos), stop - start, region};
}
