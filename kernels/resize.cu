// Resize pictures in integers: see backend/numpy/resize.py.
#include "frames.cuh"

// A table of axes has each picture's rows and then its columns, and one more entry for the ends.
struct Axis { i32 source, target, taps, first_index, first_tap; };
struct alignas(8) Tap { i32 source, weight; };

constexpr i64 ONE = 1 << 14;

// A thread makes the taps of one row or column of one picture.
extern "C" __global__ void make_taps(const i32* __restrict__ table, int count, bool cubic,
                                     i32* __restrict__ taps) {
    const Axis* axes = (const Axis*)table;
    i64 at = thread_number();
    if (at >= axes[count].first_index) return;
    Axis axis = axes[first_passing(0, count - 1, [&](int k) {
        return axes[k + 1].first_index > at;
    })];
    int index = at - axis.first_index;
    double stretch = fmax((double)axis.source / axis.target, 1.0);
    double centre = (index + 0.5) * axis.source / axis.target - 0.5;
    int first = (int)floor(centre - stretch * (cubic ? 2 : 1)) + 1;
    auto weight_of = [&](int source) -> i64 {
        if (source < 0 || source >= axis.source) return 0;
        double x = fabs(source - centre) / stretch;
        double near = (1.5 * x - 2.5) * x * x + 1, far = ((2.5 - 0.5 * x) * x - 4) * x + 2;
        return __double2ll_rn((!cubic ? fmax(1 - x, 0.0) : x < 1 ? near : x < 2 ? far : 0) * (1 << 20));
    };
    i64 total = 0, running = 0, before = 0;
    for (int tap = 0; tap < axis.taps; ++tap) total += weight_of(first + tap);
    Tap* out = (Tap*)taps + axis.first_tap + index * axis.taps;
    for (int tap = 0; tap < axis.taps; ++tap) {
        running += weight_of(first + tap);
        i64 above = 2 * ONE * running + total;
        i64 scaled = above / (2 * total) - (above % (2 * total) < 0);  // rounded down
        out[tap] = {min(max(first + tap, 0), axis.source - 1), (int)(scaled - before)};
        before = scaled;
    }
}

struct Filter {
    const Tap* taps;
    int count;
};

__device__ inline Filter filter_of(const i32* __restrict__ axes, const i32* __restrict__ taps,
                                   int photo, bool along, int index) {
    Axis axis = ((const Axis*)axes)[2 * photo + along];
    return {(const Tap*)taps + axis.first_tap + index * axis.taps, axis.taps};
}

// `top` is a value in the picture's first row, and `pitch` the number of values in a row.
__device__ inline int filtered_down(const u8* __restrict__ top, i64 pitch, Filter filter) {
    int total = 1 << 7;
    for (int k = 0; k < filter.count; ++k)
        total += filter.taps[k].weight * top[filter.taps[k].source * pitch];
    return total >> 8;
}

// A thread does a pixel of `lines`, which have the target's rows and the source's columns.
extern "C" __global__ void filter_down(const u8* __restrict__ values, int depth,
                                       const i32* __restrict__ source_frames,
                                       const i32* __restrict__ frames, int photos,
                                       const i32* __restrict__ axes, const i32* __restrict__ taps,
                                       i16* __restrict__ lines) {
    i64 at = thread_number();
    if (at >= frame_of(frames, photos).start) return;
    Place place = place_of(at, frames, photos);
    Frame source = frame_of(source_frames, place.photo);
    Filter filter = filter_of(axes, taps, place.photo, false, place.y);
    const u8* top = values + (i64)(source.start + place.x) * depth;
    for (int channel = 0; channel < depth; ++channel)
        lines[at * depth + channel] = filtered_down(top + channel, source.width * depth, filter);
}

// A thread does a pixel of the target.
extern "C" __global__ void filter_along(const i16* __restrict__ lines, int depth,
                                        const i32* __restrict__ line_frames,
                                        const i32* __restrict__ frames, int photos,
                                        const i32* __restrict__ axes, const i32* __restrict__ taps,
                                        bool mirrored, u8* __restrict__ out) {
    i64 at = thread_number();
    if (at >= frame_of(frames, photos).start) return;
    Place place = place_of(at, frames, photos);
    Frame source = frame_of(line_frames, place.photo);
    int column = mirrored ? place.frame.width - 1 - place.x : place.x;
    Filter filter = filter_of(axes, taps, place.photo, true, column);
    const i16* line = lines + (i64)(source.start + place.y * source.width) * depth;
    for (int channel = 0; channel < depth; ++channel) {
        int total = 1 << 19;
        for (int k = 0; k < filter.count; ++k)
            total += filter.taps[k].weight * line[filter.taps[k].source * depth + channel];
        out[at * depth + channel] = min(max(total >> 20, 0), 255);
    }
}

// A thread does both passes for a pixel, so that no score is stored at the target's size. Below
// the score is 255 - class, so that the first class wins a tie.
extern "C" __global__ void winners(const u8* __restrict__ scores, int depth,
                                   const i32* __restrict__ source_frames,
                                   const i32* __restrict__ frames, int photos,
                                   const i32* __restrict__ axes, const i32* __restrict__ taps,
                                   u8* __restrict__ classes, u8* __restrict__ best) {
    i64 at = thread_number();
    if (at >= frame_of(frames, photos).start) return;
    Place place = place_of(at, frames, photos);
    Frame source = frame_of(source_frames, place.photo);
    Filter down = filter_of(axes, taps, place.photo, false, place.y);
    Filter along = filter_of(axes, taps, place.photo, true, place.x);
    int leader = 0;
    for (int channel = 0; channel < depth; ++channel) {
        int total = 1 << 19;
        for (int k = 0; k < along.count; ++k) {
            const u8* top = scores + (i64)(source.start + along.taps[k].source) * depth + channel;
            total += along.taps[k].weight * filtered_down(top, source.width * depth, down);
        }
        leader = max(leader, total >> 20 << 8 | (255 - channel));
    }
    classes[at] = 255 - (leader & 255);
    best[at] = leader >> 8;
}

// A thread does a pixel of the target.
extern "C" __global__ void nearest_pixels(const i32* __restrict__ source_frames,
                                          const i32* __restrict__ frames, int photos, bool mirrored,
                                          i32* __restrict__ out) {
    i64 at = thread_number();
    if (at >= frame_of(frames, photos).start) return;
    Place place = place_of(at, frames, photos);
    Frame source = frame_of(source_frames, place.photo);
    int y = nearest(place.y, source.height, place.frame.height);
    int x = nearest(place.x, source.width, place.frame.width);
    out[at] = source.start + y * source.width + (mirrored ? source.width - 1 - x : x);
}
