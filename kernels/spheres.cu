// The views of panoramas, and the feet of their walls: see backend/numpy/spheres.py.
#include "frames.cuh"

struct Ray { float y, x, z; };

// `row` and `column` each point to a pair of `Rays`.
__device__ inline Ray turned(const float* matrix, const float* row, const float* column) {
    float down = row[0], right = row[1] * column[0], ahead = row[1] * column[1];
    return {matrix[0] * down + matrix[1] * right + matrix[2] * ahead,
            matrix[3] * down + matrix[4] * right + matrix[5] * ahead,
            matrix[6] * down + matrix[7] * right + matrix[8] * ahead};
}

// atan2, whose last bits would differ from one library to the next.
__device__ inline float angle_of(float y, float x) {
    constexpr float TINY = 1e-12f, RIGHT_ANGLE = 1.5707964f;
    float t = fminf(fabsf(x), fabsf(y)) / fmaxf(fmaxf(fabsf(x), fabsf(y)), TINY), s = t * t;
    float tail = -0.1166488f + s * (0.0528209f + s * -0.0117694f);
    float angle = t * (0.9999798f + s * (-0.3326554f + s * (0.1936695f + s * tail)));
    if (fabsf(y) > fabsf(x)) angle = RIGHT_ANGLE - angle;
    if (x < -TINY) angle = 2.0f * RIGHT_ANGLE - angle;
    return y < -TINY ? -angle : angle;
}

// The pixels before and after a place, and the sixteenths of the way between them.
struct Neighbours { int before, after, step; };

__device__ inline Neighbours neighbours(float place, int length, bool wraps) {
    int sixteenths = (int)floorf(place * 16.0f + 0.5f);
    int before = sixteenths >> 4, after = before + 1, last = length - 1;
    if (wraps && before < 0) before = last;
    if (wraps && after > last) after = 0;
    return {min(max(before, 0), last), min(max(after, 0), last), sixteenths & 15};
}

// `channel` points to the first pixel's value.
__device__ inline int mixed(const u8* channel, int width, int depth, Neighbours y, Neighbours x) {
    auto along = [&](int row) {
        const u8* line = channel + (i64)row * width * depth;
        return line[x.before * depth] * (16 - x.step) + line[x.after * depth] * x.step;
    };
    return (along(y.before) * (16 - y.step) + along(y.after) * y.step + 128) >> 8;
}

// A thread does a pixel of a view. Each view has room for `widest` columns.
extern "C" __global__ void cut_views(const u8* __restrict__ picture, int height, int width,
                                     int depth, const float* __restrict__ scales, int wraps,
                                     const float* __restrict__ rows,
                                     const float* __restrict__ columns, int widest,
                                     const float* __restrict__ turns,
                                     const i32* __restrict__ frames, int views,
                                     u8* __restrict__ out) {
    i64 at = thread_number();
    if (at >= frame_of(frames, views).start) return;
    Place place = place_of(at, frames, views);
    Ray ray = turned(turns + 9 * place.photo, rows + 2 * (place.frame.top + place.y),
                     columns + 2 * (place.photo * widest + place.x));
    float latitude = angle_of(ray.y, sqrtf(ray.x * ray.x + ray.z * ray.z));
    Neighbours y = neighbours(scales[0] + latitude * scales[1], height, false);
    Neighbours x = neighbours(scales[2] + angle_of(ray.x, ray.z) * scales[3], width, wraps);
    for (int channel = 0; channel < depth; ++channel)
        out[at * depth + channel] = mixed(picture + channel, width, depth, y, x);
}

// A thread does one channel of a cell, from all the views.
extern "C" __global__ void merge_views(const u8* __restrict__ maps, const i32* __restrict__ frames,
                                       int views, const float* __restrict__ cameras,
                                       const float* __restrict__ weights,
                                       const float* __restrict__ rows,
                                       const float* __restrict__ columns, int height, int width,
                                       int depth, u8* __restrict__ out) {
    i64 at = thread_number();
    if (at >= (i64)height * width * depth) return;
    int cell = at / depth, channel = at % depth;
    u32 sum = 0, total = 0;
    for (int view = 0; view < views; ++view) {
        Ray ray = turned(cameras + 9 * view, rows + 2 * (cell / width), columns + 2 * (cell % width));
        if (!(ray.y > 0 && ray.y < ray.z && ray.x > 0 && ray.x < ray.z)) continue;
        float y = ray.y / ray.z, x = ray.x / ray.z;
        float centrality = 2.0f * fminf(x, 1.0f - x) * fminf(8.0f * fminf(y, 1.0f - y), 1.0f);
        int share = (int)(weights[view] * centrality) + 1;
        Frame frame = frame_of(frames, view);
        sum += share * mixed(maps + (i64)frame.start * depth + channel, frame.width, depth,
                             neighbours(y * (float)frame.height - 0.5f, frame.height, false),
                             neighbours(x * (float)frame.width - 0.5f, frame.width, false));
        total += share;
    }
    out[at] = total ? (sum + total / 2) / total : 0;
}

// A thread walks down a column.
extern "C" __global__ void find_feet(const u8* __restrict__ scores, int width, int depth,
                                     const u8* __restrict__ stands, int first, int stop, int gap,
                                     int otherwise, i32* __restrict__ out) {
    i64 x = thread_number();
    if (x >= width) return;
    int y = first;
    for (int others = 0; y < stop; ++y) {
        const u8* cell = scores + ((i64)y * width + x) * depth;
        int best = 0;
        for (int channel = 1; channel < depth; ++channel)
            if (cell[channel] > cell[best]) best = channel;
        others += !stands[best];
        if (others > gap) break;
    }
    out[x] = y < stop ? y : otherwise;
}

// A thread does a cell.
extern "C" __global__ void clear_below(u8* __restrict__ scores, int height, int width, int depth,
                                       const i32* __restrict__ feet,
                                       const u8* __restrict__ stands, int taker) {
    i64 at = thread_number();
    if (at >= (i64)height * width || at / width < feet[at % width]) return;
    u8* cell = scores + at * depth;
    int taken = 0;
    for (int channel = 0; channel < depth; ++channel) {
        taken += cell[channel] * stands[channel];
        cell[channel] *= 1 - stands[channel];
    }
    cell[taker] = min(cell[taker] + taken, 255);
}
