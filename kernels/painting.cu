// Shrink pictures by whole factors, and paint classes over them: see backend/numpy/painting.py.
// In each kernel a thread does a pixel of the result. `sides` has the blocks' rows and columns.
#include "frames.cuh"

struct Block {
    i64 first;  // its top-left pixel
    int rows, columns, pitch;
};

__device__ inline Block block_of(int pixel, const i32* __restrict__ source_frames,
                                 const i32* __restrict__ sides, const i32* __restrict__ frames,
                                 int photos) {
    Place place = place_of(pixel, frames, photos);
    Frame source = frame_of(source_frames, place.photo);
    int rows = sides[2 * place.photo], columns = sides[2 * place.photo + 1];
    return {source.start + place.y * rows * source.width + place.x * columns, rows, columns,
            source.width};
}

extern "C" __global__ void block_means(const u8* __restrict__ images,
                                       const i32* __restrict__ source_frames,
                                       const i32* __restrict__ sides,
                                       const i32* __restrict__ frames, int photos,
                                       u8* __restrict__ out) {
    i64 at = thread_number();
    if (at >= frame_of(frames, photos).start) return;
    Block block = block_of(at, source_frames, sides, frames, photos);
    u32 pixels = block.rows * block.columns, sums[3] = {};
    for (int y = 0; y < block.rows; ++y)
        for (int x = 0; x < block.columns; ++x)
            for (int c = 0; c < 3; ++c) sums[c] += images[3 * (block.first + y * block.pitch + x) + c];
    for (int c = 0; c < 3; ++c) out[3 * at + c] = (sums[c] + pixels / 2) / pixels;
}

extern "C" __global__ void block_centres(const u8* __restrict__ planes, int bytes,
                                         const i32* __restrict__ source_frames,
                                         const i32* __restrict__ sides,
                                         const i32* __restrict__ frames, int photos,
                                         u8* __restrict__ out) {
    i64 at = thread_number();
    if (at >= frame_of(frames, photos).start) return;
    Block block = block_of(at, source_frames, sides, frames, photos);
    i64 centre = block.first + block.rows / 2 * block.pitch + block.columns / 2;
    for (int byte = 0; byte < bytes; ++byte) out[at * bytes + byte] = planes[centre * bytes + byte];
}

extern "C" __global__ void paint(const u8* __restrict__ images, const i32* __restrict__ classes,
                                 const i32* __restrict__ frames, int photos,
                                 const u8* __restrict__ palette, u8* __restrict__ out) {
    i64 at = thread_number();
    if (at >= frame_of(frames, photos).start) return;
    Place place = place_of(at, frames, photos);
    int own = classes[at], width = place.frame.width;
    bool outlined = (place.y + 1 < place.frame.height && classes[at + width] != own) ||
                    (place.x + 1 < width && classes[at + 1] != own);
    int half_grey = (images[3 * at] + 2 * images[3 * at + 1] + images[3 * at + 2]) >> 3;
    for (int c = 0; c < 3; ++c) {
        int colour = palette[3 * (own + 1) + c];
        out[3 * at + c] = outlined ? colour : colour / 2 + half_grey;
    }
}
