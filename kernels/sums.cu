// Per-pixel colours and gradients, and sums over regions.
#include "frames.cuh"

constexpr int CHANNELS = 6, HUE = 3, MAGNITUDES = 15, ORIENTATIONS = 8;

struct Colour { int channels[CHANNELS]; };

__device__ inline Colour colour_of(const u8* __restrict__ pixel) {
    int red = pixel[0], green = pixel[1], blue = pixel[2];
    int value = max(red, max(green, blue)), lead = value - min(red, min(green, blue));
    int turn = red == value     ? green - blue
               : green == value ? blue - red + 2 * lead
                                : red - green + 4 * lead;
    int hue = (85 * (turn < 0 ? turn + 6 * lead : turn) + lead) / max(2 * lead, 1);
    int saturation = (510 * lead + value) / max(2 * value, 1);
    return {{red, green, blue, hue < 255 ? hue : 0, saturation, value}};
}

__device__ inline int wrapped(int difference) {
    return difference > 127 ? difference - 255 : difference < -127 ? difference + 255 : difference;
}

// ORIENTATIONS stands for none.
__device__ inline int orientation_of(int dx, int dy) {
    int spread = (abs(dx) + abs(dy)) * (abs(dx) + abs(dy));
    if (!spread) return ORIENTATIONS;
    if (spread < 2 * dx * dx) return dx > 0 ? 0 : 4;
    int way = spread < 2 * dy * dy ? 2 : dx > 0 ? 1 : 3;
    return dy < 0 ? 8 - way : way;
}

// A thread does a pixel. It writes 16 bits a channel, in three words: the value, then the bins of
// the orientation and of the magnitude.
extern "C" __global__ void describe_pixels(const u8* __restrict__ images,
                                           const i32* __restrict__ frames, int photos,
                                           const i32* __restrict__ edges, u32* __restrict__ out) {
    if (thread_number() >= frame_of(frames, photos).start) return;
    Place place = place_of(thread_number(), frames, photos);
    int y = place.y, x = place.x, height = place.frame.height, width = place.frame.width;
    i64 first = 3 * thread_number();
    const u8* pixel = images + first;
    Colour here = colour_of(pixel), left = colour_of(pixel - 3 * (x > 0));
    Colour right = colour_of(pixel + 3 * (x + 1 < width));
    Colour above = colour_of(pixel - 3 * width * (y > 0));
    Colour below = colour_of(pixel + 3 * width * (y + 1 < height));
    u32 words[3] = {};
#pragma unroll
    for (int c = 0; c < CHANNELS; ++c) {
        int dx = right.channels[c] - left.channels[c], dy = below.channels[c] - above.channels[c];
        if (c == HUE) dx = wrapped(dx), dy = wrapped(dy);
        u32 magnitude = 0;
        for (int k = 0; k < MAGNITUDES - 1; ++k) magnitude += dx * dx + dy * dy >= edges[k];
        u32 packed = here.channels[c] | orientation_of(dx, dy) << 8 | magnitude << 12;
        words[c / 2] |= packed << c % 2 * 16;
    }
    for (int k = 0; k < 3; ++k) out[first + k] = words[k];
}

// Add the lanes' values to a total in global memory. Every lane calls it.
__device__ inline void add_lanes(i64* total, i64 value) {
    value = warp_sum(value);
    if (lane_index() == 0 && value) atomic_add(total, value);
}

// The shape sums of the runs that the lanes hold: run `at` of a region's `count`, or -1 for none.
__device__ inline void add_shapes(const Run* __restrict__ own, int count, int at, i32* box,
                                  i64* sums) {
    Run run = at < 0 ? Run{0, 0, 0} : own[at];
    i64 length = run.stop - run.start, y = run.row - own[0].row;
    i64 along = length * (run.start + run.stop - 1) / 2;
    i64 covered = at < 0 ? 0 : shared_pixels({run.row - 1, run.start, run.stop}, own, 0, at);
    add_lanes(sums, length);
    add_lanes(sums + 1, at < 0 ? 0 : 2 * (1 + length - covered));
    add_lanes(sums + 2, length * y);
    add_lanes(sums + 3, along);
    add_lanes(sums + 4, length * y * y);
    i64 squares = 6ll * run.start * (run.stop - 1) + (length - 1) * (2 * length - 1);
    add_lanes(sums + 5, length * squares / 6);
    add_lanes(sums + 6, along * y);
    int left = warp_min(at < 0 ? 0x7fffffff : run.start), right = warp_max(run.stop);
    if (lane_index() == 0) atomicMin(box + 1, left), atomicMax(box + 3, right);
    if (at == 0) box[0] = run.row;
    if (at == count - 1) box[2] = run.row + 1;
}

constexpr int SUM_WARPS = 4, CHANNEL_BINS = 32, FIRST_ORIENTATION = 16;

// A warp does 32 consecutive runs, one region's at a time, so that a large region is spread over
// many warps. Its lanes take a run each for the shape, and then share out the pixels evenly.
extern "C" __global__ void __launch_bounds__(SUM_WARPS * WARP) region_sums(
    const i32* __restrict__ offsets, const i32* __restrict__ runs, int regions,
    const u32* __restrict__ pixels, const i32* __restrict__ frames, int photos,
    const i32* __restrict__ hue_vectors, i32* boxes, i64* shapes, i64* colours, i32* magnitudes,
    i32* orientations) {
    __shared__ i32 all_counts[SUM_WARPS][CHANNELS][CHANNEL_BINS];
    __shared__ i32 all_ends[SUM_WARPS][WARP];     // pixels up to the end of each lane's run
    __shared__ i64 all_shifts[SUM_WARPS][WARP];   // from a place among those to the pixel's number
    auto& counts = all_counts[warp_index()];
    i32* ends = all_ends[warp_index()];
    i64* shifts = all_shifts[warp_index()];
    int lane = lane_index(), first = thread_number() - lane;
    int stop = min(first + WARP, offsets[regions]);
    if (first >= stop) return;

    Run run = first + lane < stop ? ((const Run*)runs)[first + lane] : Run{0, 0, 0};
    int end = warp_running_sum(run.stop - run.start);
    ends[lane] = end, shifts[lane] = start_of_row(run.row, frames, photos) + run.stop - end;
    for (int c = 0; c < CHANNELS; ++c) counts[c][lane] = 0;

    for (i64 region = owner_of(first, offsets, regions); offsets[region] < stop; ++region) {
        __syncwarp();
        int begin = offsets[region], count = offsets[region + 1] - begin;
        int own = first + lane - begin;
        add_shapes((const Run*)runs + begin, count, own >= 0 && own < count ? own : -1,
                   boxes + 4 * region, shapes + 7 * region);

        int slot = max(begin - first, 0), past = ends[min(begin + count, stop) - first - 1];
        i64 sums[CHANNELS][2] = {};
        for (int place = (slot ? ends[slot - 1] : 0) + lane; place < past; place += WARP) {
            while (ends[slot] <= place) ++slot;
            const u32* words = pixels + 3 * (shifts[slot] + place);
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) {
                u32 packed = words[c / 2] >> c % 2 * 16, value = packed & 255;
                atomicAdd(&counts[c][packed >> 12 & 15], 1);
                atomicAdd(&counts[c][FIRST_ORIENTATION + (packed >> 8 & 15)], 1);
                sums[c][0] += c == HUE ? hue_vectors[2 * value] : (i32)value;
                sums[c][1] += c == HUE ? hue_vectors[2 * value + 1] : (i32)(value * value);
            }
        }
        __syncwarp();
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) {
            i64 row = region * CHANNELS + c;
            add_lanes(colours + 2 * row, sums[c][0]), add_lanes(colours + 2 * row + 1, sums[c][1]);
            int tally = counts[c][lane], way = lane - FIRST_ORIENTATION;
            counts[c][lane] = 0;
            if (tally && way < 0) atomicAdd(magnitudes + row * MAGNITUDES + lane, tally);
            if (tally && way >= 0 && way < ORIENTATIONS)
                atomicAdd(orientations + row * ORIENTATIONS + way, tally);
        }
    }
}

constexpr int POOL_THREADS = 128;

template <typename T>
__device__ inline double widened(T value) { return value; }

// A plain cast would take the floats below 1.2e-38 for zero.
__device__ inline double widened(float value) {
    int bits = __float_as_int(value);
    if (bits & 0x7f800000) return value;
    return (bits & 0x7fffff) * (bits < 0 ? -0x1p-149 : 0x1p-149);
}

// A block does blockDim.x channels of one region. Each thread sums one run of one channel; the
// first row of threads then adds the runs up in order, since floats do not associate.
template <typename T>
__device__ inline void pool(const i32* __restrict__ offsets, const i32* __restrict__ runs,
                            int height, int width, const T* __restrict__ values, int rows,
                            int columns, int channels, double* __restrict__ sums) {
    __shared__ double along[POOL_THREADS];
    int channel = blockIdx.y * blockDim.x + threadIdx.x, stop = offsets[blockIdx.x + 1];
    double total = 0;
    for (int first = offsets[blockIdx.x]; first < stop; first += blockDim.y) {
        int count = min((int)blockDim.y, stop - first);
        if (channel < channels && (int)threadIdx.y < count) {
            Run run = ((const Run*)runs)[first + threadIdx.y];
            i64 y = (2ll * run.row + 1) * rows / (2ll * height);
            const T* row = values + y * columns * channels;
            double sum = 0;
            for (i64 x = run.start, after; x < run.stop; x = after) {
                i64 cell = x;
                after = x + 1;
                if (columns != width) {
                    cell = (2 * x + 1) * columns / (2 * width);
                    after = (2 * width * (cell + 1) + columns - 1) / (2 * columns);
                    after = min(after, (i64)run.stop);
                }
                sum += widened(row[cell * channels + channel]) * (double)(after - x);
            }
            along[threadIdx.y * blockDim.x + threadIdx.x] = sum;
        }
        __syncthreads();
        if (channel < channels && threadIdx.y == 0)
            for (int k = 0; k < count; ++k) total += along[k * blockDim.x + threadIdx.x];
        __syncthreads();
    }
    if (channel < channels && threadIdx.y == 0) sums[(i64)blockIdx.x * channels + channel] = total;
}

extern "C" __global__ void pool_uint8(const i32* offsets, const i32* runs, int height, int width,
                                      const u8* values, int rows, int columns, int channels,
                                      double* sums) {
    pool(offsets, runs, height, width, values, rows, columns, channels, sums);
}

extern "C" __global__ void pool_float32(const i32* offsets, const i32* runs, int height, int width,
                                        const float* values, int rows, int columns, int channels,
                                        double* sums) {
    pool(offsets, runs, height, width, values, rows, columns, channels, sums);
}

extern "C" __global__ void pool_float64(const i32* offsets, const i32* runs, int height, int width,
                                        const double* values, int rows, int columns, int channels,
                                        double* sums) {
    pool(offsets, runs, height, width, values, rows, columns, channels, sums);
}
