// Part objects along upright seams of lower confidence: see backend/numpy/seams.py.
#include "frames.cuh"

constexpr int TILE_ROWS = 32;

// A block does a tile, and a thread slides three strips down one of its columns.
extern "C" __global__ void cut_seams(const u8* __restrict__ kinds, const u8* __restrict__ confidence,
                                     const i32* __restrict__ first_tiles,
                                     const i32* __restrict__ frames, int photos, int kind,
                                     const i32* __restrict__ reaches, int percent,
                                     u8* __restrict__ out) {
    Place corner = place_of_tile(TILE_ROWS, blockDim.x, first_tiles, frames, photos);
    Frame frame = corner.frame;
    int x = corner.x + threadIdx.x;
    if (x >= frame.width) return;
    int above = reaches[2 * corner.photo], aside = reaches[2 * corner.photo + 1];
    bool has_flanks = x >= aside && x + aside < frame.width;
    int strips[3] = {};  // left, own, right
    auto add_row = [&](int y, int sign) {
        if (!has_flanks || y < 0 || y >= frame.height) return;
        for (int k = 0; k < 3; ++k) {
            int at = frame.start + y * frame.width + x + (k - 1) * aside;
            if (kinds[at] == kind) strips[k] += sign * confidence[at];
        }
    };
    for (int y = corner.y - above; y < corner.y + above; ++y) add_row(y, 1);
    for (int y = corner.y; y < min(corner.y + TILE_ROWS, frame.height); ++y) {
        add_row(y + above, 1);
        int at = frame.start + y * frame.width + x;
        bool is_seam = kinds[at] == kind && strips[1] * 100 < min(strips[0], strips[2]) * percent;
        out[at] = is_seam ? 0 : kinds[at];
        add_row(y - above, -1);
    }
}
