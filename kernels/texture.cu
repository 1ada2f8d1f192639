// Colour and texture at each pixel: see backend/numpy/texture.py.
#include "frames.cuh"

constexpr int CHANNELS = 32;
constexpr int REACH = 10;

// A thread takes a pixel of the padded pictures.
extern "C" __global__ void padded_grey(const u8* __restrict__ images, const i32* __restrict__ frames,
                                       const i32* __restrict__ padded_frames, int photos,
                                       u8* __restrict__ grey) {
    i64 at = thread_number();
    if (at >= frame_of(padded_frames, photos).start) return;
    Place place = place_of(at, padded_frames, photos);
    Frame frame = frame_of(frames, place.photo);
    int y = min(max(place.y - REACH, 0), frame.height - 1);
    int x = min(max(place.x - REACH, 0), frame.width - 1);
    const u8* pixel = images + 3 * (i64)(frame.start + y * frame.width + x);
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
extern "C" __global__ void channels(const u8* __restrict__ images, const i32* __restrict__ frames,
                                    const i32* __restrict__ padded_frames, int photos,
                                    const u8* __restrict__ grey, const i32* __restrict__ sums,
                                    const i32* __restrict__ sum_frames, u8* __restrict__ out) {
    if (thread_number() >= frame_of(frames, photos).start) return;
    Place place = place_of(thread_number(), frames, photos);
    int y = place.y, x = place.x, height = place.frame.height, width = place.frame.width;
    int at = y * width + x, pitch = width + 2 * REACH, padded_at = (y + REACH) * pitch + x + REACH;
    const u8* image = images + 3 * (i64)place.frame.start;
    const u8* p = grey + frame_of(padded_frames, place.photo).start + padded_at;
    const int* s = sums + frame_of(sum_frames, place.photo).start + padded_at + y + REACH;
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
    uint4* words = (uint4*)(out + thread_number() * CHANNELS);
    words[0] = low;
    words[1] = high;
}
