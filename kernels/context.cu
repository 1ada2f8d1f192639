// What surrounds a region: see backend/numpy/context.py.
#include "common.cuh"

constexpr int CHANNELS = 32;
constexpr int REACH = 10;
constexpr int KEYS = 16;   // the most dimensions of a key
constexpr int VALUES = 16; // sums that a thread keeps
constexpr int TILE = 64;   // regions staged in shared memory at once, and threads of that block

// A thread takes a pixel of the padded plane.
extern "C" __global__ void padded_grey(const u8* __restrict__ image, u8* __restrict__ grey,
                                       int height, int width) {
    int pitch = width + 2 * REACH, at = thread_number();
    if (at >= (height + 2 * REACH) * pitch) return;
    int y = min(max(at / pitch - REACH, 0), height - 1);
    int x = min(max(at % pitch - REACH, 0), width - 1);
    const u8* pixel = image + 3 * (y * width + x);
    grey[at] = (77 * pixel[0] + 150 * pixel[1] + 29 * pixel[2] + 128) >> 8;
}

__device__ inline int to_byte(int value) { return min(max(value, 0), 255); }
__device__ inline int root(int value) { return (int)sqrtf((float)min(max(value, 0), 65535)); }
__device__ inline int ratio(int above, int below, int zero) {
    return to_byte(zero + (int)((float)above / (float)below));
}
__device__ inline u32 packed(int a, int b, int c, int d) {
    return (u32)a | (u32)b << 8 | (u32)c << 16 | (u32)d << 24;
}

// A thread takes a pixel, and stores its channels as two 16-byte words.
extern "C" __global__ void channels(const u8* __restrict__ image, const u8* __restrict__ grey,
                                    const int* __restrict__ sums, u8* __restrict__ out, int height,
                                    int width) {
    int at = thread_number();
    if (at >= height * width) return;
    int y = at / width, x = at % width, pitch = width + 2 * REACH;
    const u8* p = grey + (y + REACH) * pitch + x + REACH;
    const int* s = sums + (y + REACH) * (pitch + 1) + x + REACH;
    auto box = [=](int top, int bottom, int left, int right) {
        const int *upper = s + top * (pitch + 1), *lower = s + (bottom + 1) * (pitch + 1);
        return (lower[right + 1] - lower[left]) - (upper[right + 1] - upper[left]);
    };
    auto tint = [=](int row, int column) {
        const u8* pixel = image + 3 * (row * width + column);
        return pixel[0] - pixel[2];
    };

    int r = image[3 * at], g = image[3 * at + 1], b = image[3 * at + 2], light = r + g + b + 48;
    int c = p[0], w = p[-1], e = p[1];
    int nw = p[-pitch - 1], n = p[-pitch], ne = p[-pitch + 1];
    int sw = p[pitch - 1], so = p[pitch], se = p[pitch + 1];
    int gx = ne + 2 * e + se - nw - 2 * w - sw, gy = sw + 2 * so + se - nw - 2 * n - ne;
    int ax = abs(gx), ay = abs(gy), strength = ratio(255 * (ax + ay), ax + ay + 24, 0);
    bool steep = 2 * ay < ax, flat = 2 * ax < ay, upright = 8 * ay < ax, level = 8 * ax < ay;
    int edge_x = box(-6, 6, 1, 2) - box(-6, 6, -2, -1);
    int edge_y = box(1, 2, -6, 6) - box(-2, -1, -6, 6);
    int line_x = 2 * box(-4, 4, 0, 0) - box(-4, 4, -2, -2) - box(-4, 4, 2, 2);
    int line_y = 2 * box(0, 0, -4, 4) - box(-2, -2, -4, 4) - box(2, 2, -4, 4);
    int small = box(-2, 2, -2, 2);
    int spot = 25 * c - small, blob = 441 * small - 25 * box(-10, 10, -10, 10);
    int corner = box(-3, -1, -3, -1) + box(1, 3, 1, 3) - box(-3, -1, 1, 3) - box(1, 3, -3, -1);
    int tint_x = tint(y, min(x + 1, width - 1)) - tint(y, max(x - 1, 0));
    int tint_y = tint(min(y + 1, height - 1), x) - tint(max(y - 1, 0), x);
    const int ring[9] = {w, nw, n, ne, e, se, so, sw, w};
    int turns = 0;
    for (int k = 0; k < 8; ++k) turns += (ring[k] > c + 1) != (ring[k + 1] > c + 1);

    uint4 low, high;
    low.x = packed(c, ratio(768 * (r - g), light, 128), ratio(256 * (r + g - 2 * b), light, 128),
                   root(64 * (ax + ay)));
    low.y = packed(root(16 * abs(edge_x)), root(16 * abs(edge_y)), root(-blob >> 5),
                   root(blob >> 5));
    low.z = packed(strength * upright, strength * level, strength * !(steep || flat),
                   ratio(768 * (2 * g - r - b), light, 96));
    low.w = packed(strength * (steep && !upright), strength * (flat && !level && gx * gy > 0),
                   strength * (flat && !level && gx * gy < 0),
                   ratio(1024 * (max(r, max(g, b)) - min(r, min(g, b))), light, 0));
    high.x = packed(root(16 * edge_x), root(16 * edge_y), root(32 * abs(line_x)),
                    root(-32 * line_y));
    high.y = packed(root(32 * line_y), root(-32 * spot), root(32 * spot),
                    root(512 * (abs(tint_x) + abs(tint_y))));
    high.z = packed(root(48 * abs(corner)),
                    root(3 * abs(box(-10, 10, 1, 6) - box(-10, 10, -6, -1))),
                    root(3 * abs(box(1, 6, -10, 10) - box(-6, -1, -10, 10))), 31 * turns);
    high.w = packed(255 - strength, to_byte(4 * (80 - c)), to_byte(4 * (c - 180)),
                    root(4 * abs(121 * c - box(-5, 5, -5, 5))));
    uint4* words = (uint4*)(out + (i64)at * CHANNELS);
    words[0] = low;
    words[1] = high;
}

// A warp takes one channel of a row of cells, 32 cells at a time, and keeps their running sum.
extern "C" __global__ void sum_along(const u8* __restrict__ values, int* __restrict__ table,
                                     int height, int width, int depth, int cell) {
    int rows = (height + cell - 1) / cell, columns = (width + cell - 1) / cell;
    i64 warp = thread_number() / WARP;
    if (warp >= (i64)rows * depth) return;
    int i = warp / depth, channel = warp % depth, before = 0;
    int* out = table + ((i64)(i + 1) * (columns + 1) + 1) * depth + channel;
    for (int first = 0; first < columns; first += WARP) {
        int j = first + lane_index(), total = 0;
        for (int y = i * cell; y < min((i + 1) * cell, height); ++y)
            for (int x = j * cell; x < min((j + 1) * cell, width); ++x)
                total += values[((i64)y * width + x) * depth + channel];
        total = before + warp_running_sum(total);
        if (j < columns) out[j * depth] = total;
        before = __shfl_sync(ALL_LANES, total, WARP - 1);
    }
}

// A thread takes one channel of a column of the table, and fills the zero border.
extern "C" __global__ void sum_down(int* __restrict__ table, int rows, int length, int depth) {
    int at = thread_number(), total = 0;
    if (at >= length) return;
    table[at] = 0;
    for (int i = 1; i < rows; ++i) {
        if (at >= depth) total += table[(i64)i * length + at];
        table[(i64)i * length + at] = total;
    }
}

// A warp takes a region, and each lane every 32nd of its runs.
extern "C" __global__ void extents(const int* __restrict__ offsets, const int* __restrict__ runs,
                                   int* __restrict__ out, int count) {
    int region = thread_number() / WARP;
    if (region >= count) return;
    int first = offsets[region], last = offsets[region + 1] - 1;
    int left = runs[3 * first + 1], right = left, area = 0;
    i64 rows = 0, columns = 0;
    for (int run = first + lane_index(); run <= last; run += WARP) {
        int start = runs[3 * run + 1], stop = runs[3 * run + 2];
        left = min(left, start), right = max(right, stop), area += stop - start;
        rows += (i64)(stop - start) * runs[3 * run];
        columns += (i64)(stop - start) * (start + stop - 1);
    }
    left = warp_min(left), right = warp_max(right), area = warp_sum(area);
    rows = warp_sum(rows), columns = warp_sum(columns);
    if (lane_index()) return;
    int* own = out + 8 * region;
    own[0] = runs[3 * first], own[1] = left, own[2] = runs[3 * last] + 1, own[3] = right;
    own[4] = rows / area, own[5] = columns / (2 * area), own[6] = area, own[7] = last + 1 - first;
}

// A thread takes one channel of one box, so neighbouring threads read neighbouring sums.
extern "C" __global__ void box_means(const int* __restrict__ table, const int* __restrict__ anchors,
                                     const int* __restrict__ boxes, float* __restrict__ out,
                                     int regions, int n_anchors, int n_boxes, int depth,
                                     int table_depth, int cell, int height, int width) {
    i64 at = thread_number();
    if (at >= (i64)regions * n_boxes * depth) return;
    const int* own = anchors + at / depth / n_boxes * n_anchors;
    const int* box = boxes + at / depth % n_boxes * 8;
    auto side = [=](int k, int limit) { return min(max(own[box[k]] + box[k + 1], 0), limit); };
    int top = side(0, height), left = side(2, width);
    int bottom = side(4, height), right = side(6, width);
    if (bottom <= top || right <= left) {
        out[at] = -1;
        return;
    }
    int y0 = top / cell, y1 = (bottom + cell - 1) / cell;
    int x0 = left / cell, x1 = (right + cell - 1) / cell;
    int pixels = (min(y1 * cell, height) - y0 * cell) * (min(x1 * cell, width) - x0 * cell);
    i64 pitch = (width + cell - 1) / cell + 1;
    const int* channel = table + at % depth;
    auto sum = [=](int y, int x) { return channel[(y * pitch + x) * table_depth]; };
    out[at] = (float)((sum(y1, x1) - sum(y1, x0)) - (sum(y0, x1) - sum(y0, x0))) / (float)pixels;
}

// A thread keeps one key and its sums in registers; its block stages the others tile by tile.
// The grid's second axis runs over groups of values.
extern "C" __global__ void similar_sums(const float* __restrict__ keys,
                                         const float* __restrict__ others,
                                         const float* __restrict__ values, float* __restrict__ out,
                                         int count, int n_others, int n_keys, int all_values) {
    __shared__ float staged_keys[TILE * KEYS], staged_values[TILE * VALUES];
    int own = thread_number(), group = blockIdx.y * VALUES;
    int n_values = min(VALUES, all_values - group);
    float key[KEYS], sums[VALUES];
#pragma unroll
    for (int d = 0; d < KEYS; ++d) key[d] = d < n_keys && own < count ? keys[d * count + own] : 0;
#pragma unroll
    for (int k = 0; k < VALUES; ++k) sums[k] = 0;
    for (int first = 0; first < n_others; first += TILE) {
        int size = min(TILE, n_others - first);
        for (int at = threadIdx.x; at < size * n_keys; at += TILE)
            staged_keys[at] = others[first * n_keys + at];
        for (int at = threadIdx.x; at < size * n_values; at += TILE)
            staged_values[at] =
                values[(first + at / n_values) * all_values + group + at % n_values];
        __syncthreads();
        for (int j = 0; j < size && own < count; ++j) {
            float distance = 1;
#pragma unroll
            for (int d = 0; d < KEYS; ++d)
                if (d < n_keys) {
                    float step = key[d] - staged_keys[j * n_keys + d];
                    distance += step * step;
                }
            float t = 1 / distance, weight = (t * t) * (t * t);
#pragma unroll
            for (int k = 0; k < VALUES; ++k)
                if (k < n_values) sums[k] += weight * staged_values[j * n_values + k];
        }
        __syncthreads();
    }
#pragma unroll
    for (int k = 0; k < VALUES; ++k)
        if (k < n_values && own < count) out[(group + k) * count + own] = sums[k];
}
