// Summed-area tables, and the means over boxes that they give: see backend/numpy/boxes.py.
#include "frames.cuh"

// A warp takes one channel of a row of a table, 32 cells at a time, and keeps their running sum.
extern "C" __global__ void sum_along(const u8* __restrict__ values, const i32* __restrict__ frames,
                                     const i32* __restrict__ table_frames, int photos, int depth,
                                     int cell, i32* __restrict__ tables) {
    i64 warp = thread_number() / WARP;
    if (warp >= (i64)frame_of(table_frames, photos).top * depth) return;
    int row_start = start_of_row(warp / depth, table_frames, photos), channel = warp % depth;
    Place row = place_of(row_start, table_frames, photos);
    Frame frame = frame_of(frames, row.photo);
    const u8* picture = values + (i64)frame.start * depth + channel;
    // Corner (i, j) closes the cell above it and to its left, which is empty at the borders.
    int before = 0, top = max(row.y - 1, 0) * cell, bottom = min(row.y * cell, frame.height);
    for (int first = 0; first < row.frame.width; first += WARP) {
        int corner = first + lane_index(), total = 0;
        for (int y = top; y < bottom; ++y)
            for (int x = max(corner - 1, 0) * cell; x < min(corner * cell, frame.width); ++x)
                total += picture[((i64)y * frame.width + x) * depth];
        total = before + warp_running_sum(total);
        if (corner < row.frame.width) tables[(i64)(row_start + corner) * depth + channel] = total;
        before = __shfl_sync(ALL_LANES, total, WARP - 1);
    }
}

constexpr int BANDS = 8;

// A block takes 32 neighbouring entries of each row of a table, and a warp one band of the rows.
// It adds up its band, learns what the bands above it hold, and then writes the running sums.
extern "C" __global__ void __launch_bounds__(BANDS * WARP) sum_down(
    const i32* __restrict__ first_blocks, const i32* __restrict__ table_frames, int photos,
    int depth, i32* __restrict__ tables) {
    __shared__ i32 band_sums[BANDS][WARP];
    int photo = owner_of(blockIdx.x, first_blocks, photos);
    Frame frame = frame_of(table_frames, photo);
    int entry = (blockIdx.x - first_blocks[photo]) * WARP + lane_index();
    int length = frame.width * depth, band_rows = (frame.height + BANDS - 1) / BANDS;
    int top = warp_index() * band_rows;
    int bottom = entry < length ? min(top + band_rows, frame.height) : 0;
    i32* column = tables + (i64)frame.start * depth + entry;

    int total = 0;
    for (int row = top; row < bottom; ++row) total += column[(i64)row * length];
    band_sums[warp_index()][lane_index()] = total;
    __syncthreads();
    total = 0;
    for (int band = 0; band < warp_index(); ++band) total += band_sums[band][lane_index()];
    for (int row = top; row < bottom; ++row) {
        total += column[(i64)row * length];
        column[(i64)row * length] = total;
    }
}

struct BoxMean { i32 top, left, bottom, right, depth, first_slot; };

// A box in its table: the top-left corner, and the steps to the others. It may have no pixels.
struct Corners { i32 first, down, across, pixels; };

constexpr int POINTS = 128;

// A block does box blockIdx.y for POINTS points. A thread first places one point's box. Then
// neighbouring threads read neighbouring channels, and the means are turned on their side in
// shared memory, so that neighbouring threads write neighbouring points.
extern "C" __global__ void __launch_bounds__(POINTS) box_means(
    const i32* __restrict__ tables, const i32* __restrict__ table_frames, int channels, int cell,
    const i32* __restrict__ frames, int photos, const i32* __restrict__ points, int count,
    const i32* __restrict__ boxes, float* __restrict__ out) {
    __shared__ Corners placed[POINTS];
    __shared__ float means[WARP][POINTS + 1];
    BoxMean box = ((const BoxMean*)boxes)[blockIdx.y];
    int first = blockIdx.x * POINTS, size = min(POINTS, count - first), own = threadIdx.x;
    if (own < size) {
        Place point = place_of(points[first + own], frames, photos);
        Frame table = frame_of(table_frames, point.photo);
        int height = point.frame.height, width = point.frame.width;
        int top = max(point.y + box.top, 0), bottom = min(point.y + box.bottom, height);
        int left = max(point.x + box.left, 0), right = min(point.x + box.right, width);
        Corners corners = {0, 0, 0, 0};
        if (top < bottom && left < right) {
            top /= cell, bottom = (bottom + cell - 1) / cell;
            left /= cell, right = (right + cell - 1) / cell;
            int rows = min(bottom * cell, height) - top * cell;
            corners = {table.start + top * table.width + left, (bottom - top) * table.width,
                       right - left, rows * (min(right * cell, width) - left * cell)};
        }
        placed[own] = corners;
    }
    for (int first_channel = 0; first_channel < box.depth; first_channel += WARP) {
        int depth = min(WARP, box.depth - first_channel);
        __syncthreads();
        for (int at = own; at < size * depth; at += POINTS) {
            Corners corners = placed[at / depth];
            const i32* sums = tables + first_channel + at % depth;
            auto sum = [&](int step) { return sums[(i64)(corners.first + step) * channels]; };
            int total = (sum(corners.down + corners.across) - sum(corners.down)) -
                        (sum(corners.across) - sum(0));
            means[at % depth][at / depth] = corners.pixels ? (float)total / corners.pixels : -1;
        }
        __syncthreads();
        for (int channel = 0; channel < depth && own < size; ++channel)
            out[(i64)(box.first_slot + first_channel + channel) * count + first + own] =
                means[channel][own];
    }
}
