// The inputs of a network, for a batch of pictures: see backend/numpy/patches.py.
#include "frames.cuh"

constexpr double SHARPNESS = -0.75;

// A thread does a pixel of a patch.
extern "C" __global__ void cut_patches(const u8* __restrict__ images,
                                       const i32* __restrict__ frames,
                                       const i32* __restrict__ cells, int photos, int each,
                                       int side, u8* __restrict__ out) {
    i64 at = thread_number();
    int patch = at / (side * side), inside = at % (side * side);
    if (patch >= photos * each) return;
    Frame frame = frame_of(frames, patch / each);
    int cell = max(cells[patch], 0), columns = frame.width / side;
    int y = cell / columns * side + inside / side, x = cell % columns * side + inside % side;
    const u8* pixel = images + 3 * (frame.start + (i64)y * frame.width + x);
    for (int channel = 0; channel < 3; ++channel) out[3 * at + channel] = pixel[channel];
}

struct AxisTap {
    int index;
    float share;
};

// Tap `tap` of the `count` along one axis, for index `at` of the target.
__device__ inline AxisTap axis_tap(int at, int source, int target, int tap, int count) {
    double place = (at + 0.5) * source / target - 0.5;
    double index = floor(place) + (tap + 1 - count / 2);
    double away = fabs(index - place), share = 1 - away;
    if (count == 4)
        share = away <= 1 ? ((SHARPNESS + 2) * away - (SHARPNESS + 3)) * (away * away) + 1
                          : SHARPNESS * (away - 1) * ((away - 2) * (away - 2));
    return {min(max((int)index, 0), source - 1), (float)share};
}

// A thread does one of a cell's count * count taps.
extern "C" __global__ void grid_taps(const i32* __restrict__ sources,
                                     const i32* __restrict__ targets,
                                     const i32* __restrict__ cells, int photos, int each, int count,
                                     i32* __restrict__ rows, float* __restrict__ shares) {
    i64 at = thread_number();
    int place = at / (count * count), tap = at % (count * count);
    if (place >= photos * each) return;
    Frame source = frame_of(sources, place / each), target = frame_of(targets, place / each);
    int cell = max(cells[place], 0);
    AxisTap down = axis_tap(cell / target.width, source.height, target.height, tap / count, count);
    AxisTap across = axis_tap(cell % target.width, source.width, target.width, tap % count, count);
    rows[at] = down.index * source.width + across.index;
    shares[at] = down.share * across.share;
}

// A thread does a pixel of the result.
extern "C" __global__ void refit(const u8* __restrict__ values, int depth,
                                 const i32* __restrict__ sources, const i32* __restrict__ targets,
                                 int photos, u8* __restrict__ out) {
    i64 at = thread_number();
    if (at >= frame_of(targets, photos).start) return;
    Place place = place_of(at, targets, photos);
    Frame source = frame_of(sources, place.photo);
    bool is_inside = place.y < source.height && place.x < source.width;
    i64 from = source.start + (i64)place.y * source.width + place.x;
    for (int channel = 0; channel < depth; ++channel)
        out[depth * at + channel] = is_inside ? values[depth * from + channel] : 0;
}
