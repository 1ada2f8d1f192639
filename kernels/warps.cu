// Change the perspective or the colours of images: see backend/numpy/warps.py.
#include "frames.cuh"

// A thread does a pixel of the result.
extern "C" __global__ void warp(const u8* __restrict__ image, int image_height, int image_width,
                                const float* __restrict__ matrix, int height, int width,
                                u8* __restrict__ out) {
    i64 at = thread_number();
    if (at >= (i64)height * width) return;
    float u = (int)at % width, v = (int)at / width;
    float depth = matrix[6] * u + matrix[7] * v + matrix[8];
    float column = (matrix[0] * u + matrix[1] * v + matrix[2]) / depth;
    float row = (matrix[3] * u + matrix[4] * v + matrix[5]) / depth;
    float down = row - floorf(row), across = column - floorf(column);
    int top = (int)floorf(row), left = (int)floorf(column);
    for (int channel = 0; channel < 3; ++channel) {
        auto level = [&](int y, int x) {
            y = min(max(y, 0), image_height - 1), x = min(max(x, 0), image_width - 1);
            return (float)image[3 * ((i64)y * image_width + x) + channel];
        };
        auto along = [&](int y) {
            return (1.0 - across) * level(y, left) + across * level(y, left + 1);
        };
        float mixed = (1.0 - down) * along(top) + down * along(top + 1);
        out[3 * at + channel] = (int)(mixed + 0.5f);
    }
}

// A thread does a pixel.
extern "C" __global__ void recolour(const u8* __restrict__ images, const i32* __restrict__ frames,
                                    int photos, const i32* __restrict__ saturations,
                                    const u8* __restrict__ tones, u8* __restrict__ out) {
    i64 at = thread_number();
    if (at >= frame_of(frames, photos).start) return;
    int photo = photo_of_pixel(at, frames, photos);
    const u8* pixel = images + 3 * at;
    int grey = (pixel[0] + 2 * pixel[1] + pixel[2]) >> 2;
    for (int channel = 0; channel < 3; ++channel) {
        int level = grey + ((pixel[channel] - grey) * saturations[photo] >> 6);
        out[3 * at + channel] = tones[3 * (256 * photo + min(max(level, 0), 255)) + channel];
    }
}
