// Separable integer filters and each pixel's winning class: see backend/numpy/resize.py.
#include "common.cuh"

// A thread filters one value down its column, so a warp reads consecutive bytes of each row.
extern "C" __global__ void filter_down(const u8* __restrict__ values, const int* __restrict__ rows,
                                       i16* __restrict__ out, int height, int length, int taps) {
    i64 at = thread_number();
    if (at >= (i64)height * length) return;
    const int* tap = rows + at / length * taps * 2;
    const u8* column = values + at % length;
    int total = 1 << 7;
    for (int t = 0; t < taps; ++t) total += tap[2 * t + 1] * column[(i64)tap[2 * t] * length];
    out[at] = total >> 8;
}

// A thread filters one value along its row.
extern "C" __global__ void filter_along(const i16* __restrict__ lines,
                                        const int* __restrict__ columns, u8* __restrict__ out,
                                        int height, int width, int new_width, int depth, int taps) {
    i64 at = thread_number();
    int length = new_width * depth;
    if (at >= (i64)height * length) return;
    int place = at % length;
    const int* tap = columns + (i64)(place / depth) * taps * 2;
    const i16* line = lines + at / length * width * depth + place % depth;
    int total = 1 << 19;
    for (int t = 0; t < taps; ++t) total += tap[2 * t + 1] * line[tap[2 * t] * depth];
    out[at] = min(max(total >> 20, 0), 255);
}

// A thread takes a pixel. Below the score is 255 - class, so that the first class wins a tie.
extern "C" __global__ void winners(const u8* __restrict__ scores, u8* __restrict__ classes,
                                   u8* __restrict__ best, int pixels, int depth) {
    i64 pixel = thread_number();
    if (pixel >= pixels) return;
    int top = 0;
    for (int k = 0; k < depth; ++k) top = max(top, scores[pixel * depth + k] << 8 | (255 - k));
    classes[pixel] = 255 - (top & 255);
    best[pixel] = top >> 8;
}
