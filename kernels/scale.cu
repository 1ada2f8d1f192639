// The fixed-point blur, the relief, and the order statistic that floors it.
#include "frames.cuh"

constexpr int STRIP = 128;        // columns that a block blurs, and its threads
constexpr int GROUP = 4;          // outputs of a thread in each pass, which share their loads
constexpr int RING = GROUP + 2;   // blurred rows that are kept, for the relief
constexpr int MAX_RADIUS = 256;

__device__ inline int mirrored(int index, int size) {
    if (index >= 0 && index < size) return index;
    index = (index % (2 * size) + 2 * size) % (2 * size);
    return index < size ? index : 2 * size - 1 - index;
}

// A thread packs one pixel into a word. With the margins mirrored here, the blur has no borders.
extern "C" __global__ void pad_images(const u8* __restrict__ images, const i32* __restrict__ frames,
                                      const i32* __restrict__ padded_frames, int photos, int margin,
                                      u32* __restrict__ padded) {
    i64 at = thread_number();
    if (at >= frame_of(padded_frames, photos).start) return;
    Place place = place_of(at, padded_frames, photos);
    Frame frame = frame_of(frames, place.photo);
    int y = mirrored(place.y - margin, frame.height), x = mirrored(place.x - margin, frame.width);
    const u8* pixel = images + 3 * (i64)(frame.start + y * frame.width + x);
    padded[at] = pixel[0] | pixel[1] << 8 | pixel[2] << 16;
}

struct Sample { u32 red, green, blue; };

// GROUP neighbouring outputs of one pass. `weights` runs over both sides, and then over zeros.
template <typename Read>
__device__ inline void convolve(const u32* weights, int steps, Read read, Sample (&sums)[GROUP]) {
    u32 window[GROUP] = {};
    for (int k = 0; k < GROUP; ++k) sums[k] = {128, 128, 128};
    for (int first = 0; first < steps; first += GROUP) {
#pragma unroll
        for (int step = 0; step < GROUP; ++step) {
            window[step] = weights[first + step];
            Sample sample = read(first, step);
#pragma unroll
            for (int k = 0; k < GROUP; ++k) {
                u32 weight = window[(step - k + GROUP) % GROUP];
                sums[k].red += weight * sample.red;
                sums[k].green += weight * sample.green;
                sums[k].blue += weight * sample.blue;
            }
        }
    }
}

// A gap after every GROUP columns puts the lanes' reads along a row in different banks.
__device__ inline int spread(int column) { return column + column / GROUP; }

typedef i32 Ring[RING][3][STRIP];

// A block blurs `rows` rows of `columns` columns from `corner` on, GROUP rows at a time: down the
// columns into shared memory, a thread for each, then along the rows, a warp for each. After every
// such step it calls `emit(ring, first row)`; row y is ring[y % RING].
template <typename Emit>
__device__ inline void blur_strip(const u32* __restrict__ corner, int pitch, int rows, int columns,
                                  const i32* __restrict__ taps, int tap_count, Emit emit) {
    extern __shared__ uint2 between[];  // GROUP rows, in 8.8
    __shared__ u32 weights[2 * MAX_RADIUS + GROUP];
    __shared__ __align__(16) Ring ring;

    int radius = 0;
    for (int k = lane_index(); k < tap_count; k += WARP) radius = taps[k] ? k : radius;
    radius = warp_max(radius);
    int steps = (2 * radius + 2 * GROUP - 1) / GROUP * GROUP;
    for (int k = threadIdx.x; k < steps; k += STRIP)
        weights[k] = k <= 2 * radius ? taps[abs(k - radius)] : 0;
    int groups = (columns + GROUP - 1) / GROUP;
    int needed = (groups - 1) * GROUP + steps, stride = spread(needed);
    __syncthreads();

    Sample sums[GROUP];
    for (int top = 0; top < rows; top += GROUP) {
        for (int x = threadIdx.x; x < needed; x += STRIP) {
            const u32* column = corner + (top - radius) * pitch + x - radius;
            convolve(weights, steps, [&](int first, int step) {
                u32 pixel = column[(first + step) * pitch];
                return Sample{pixel & 255, pixel >> 8 & 255, pixel >> 16};
            }, sums);
#pragma unroll
            for (int k = 0; k < GROUP; ++k)
                between[k * stride + spread(x)] =
                    make_uint2(sums[k].red >> 8 | sums[k].green >> 8 << 16, sums[k].blue >> 8);
        }
        __syncthreads();
        if (lane_index() < groups) {
            const uint2* row = between + warp_index() * stride + spread(lane_index() * GROUP);
            convolve(weights, steps, [&](int first, int step) {
                uint2 pixel = row[spread(first) + step];
                return Sample{pixel.x & 65535, pixel.x >> 16, pixel.y};
            }, sums);
            auto keep = [&](int channel, u32 Sample::*part) {
                ((uint4*)ring[(top + warp_index()) % RING][channel])[lane_index()] = make_uint4(
                    sums[0].*part >> 8, sums[1].*part >> 8, sums[2].*part >> 8, sums[3].*part >> 8);
            };
            keep(0, &Sample::red), keep(1, &Sample::green), keep(2, &Sample::blue);
        }
        __syncthreads();
        emit(ring, top);
    }
}

// A block does `strip_rows` x STRIP pixels of one layer.
extern "C" __global__ void __launch_bounds__(STRIP) blur(
    const u32* __restrict__ padded, int margin, int pitch, int height, int width, int strip_rows,
    const i32* __restrict__ taps, int tap_count, float* __restrict__ layers) {
    int layer = blockIdx.x, left = blockIdx.y * STRIP, top = blockIdx.z * strip_rows;
    int rows = min(strip_rows, height - top), columns = min(STRIP, width - left);
    float* out = layers + 3 * (((i64)layer * height + top) * width + left);
    blur_strip(padded + (top + margin) * pitch + left + margin, pitch, rows, columns,
               taps + (i64)layer * tap_count, tap_count, [&](const Ring& ring, int first) {
        for (int y = first; y < min(first + GROUP, rows); ++y)
            for (int at = threadIdx.x; at < 3 * columns; at += STRIP)
                out[3 * y * width + at] = (float)ring[y % RING][at % 3][at / 3] * (1.0f / 65536);
    });
}

__device__ inline i64 squared(i32 difference) { return (i64)difference * difference; }

// A block does `strip_rows` x (STRIP - 2) pixels of one layer of one photo, and blurs one more on
// each side. Mirroring makes the blurred pixel past a border equal to the one inside it.
extern "C" __global__ void __launch_bounds__(STRIP) blurred_reliefs(
    const u32* __restrict__ padded, const i32* __restrict__ padded_frames, int margin,
    const i32* __restrict__ first_tiles, const i32* __restrict__ frames, int photos, int strip_rows,
    const i32* __restrict__ taps, int tap_count, i64* __restrict__ reliefs) {
    Place corner = place_of_tile(strip_rows, STRIP - 2, first_tiles, frames, photos);
    int layer = blockIdx.y, top = corner.y, left = corner.x, width = corner.frame.width;
    int rows = min(strip_rows, corner.frame.height - top), columns = min(STRIP - 2, width - left);
    Frame source = frame_of(padded_frames, corner.photo);
    const u32* from = padded + source.start + (top + margin - 1) * source.width + left + margin - 1;
    i64* out = reliefs + (i64)layer * frame_of(frames, photos).start + corner.frame.start +
               top * width + left;
    blur_strip(from, source.width, rows + 2, columns + 2, taps + layer * tap_count, tap_count,
               [&](const Ring& ring, int first) {
        int x = threadIdx.x;
        if (x >= columns) return;
        for (int y = max(first - 2, 0); y < min(first + GROUP - 2, rows); ++y) {
            auto &above = ring[y % RING], &here = ring[(y + 1) % RING];
            auto& below = ring[(y + 2) % RING];
            i64 total = 0;
            for (int c = 0; c < 3; ++c)
                total += squared(here[c][x + 2] - here[c][x]) +
                         squared(below[c][x + 1] - above[c][x + 1]);
            out[y * width + x] = total;
        }
    });
}

// A thread does a pixel.
extern "C" __global__ void relief(const float* __restrict__ layer, int height, int width,
                                  i64* __restrict__ out) {
    int at = thread_number(), y = at / width, x = at % width;
    if (y >= height) return;
    int left = at - (x > 0), right = at + (x + 1 < width);
    int above = y > 0 ? at - width : at, below = y + 1 < height ? at + width : at;
    i64 total = 0;
    for (int c = 0; c < 3; ++c) {
        auto level = [&](int pixel) { return __float2int_rn(layer[3 * pixel + c] * 65536); };
        total += squared(level(right) - level(left)) + squared(level(below) - level(above));
    }
    out[at] = total;
}

// A plane is one layer of one photo. Selection narrows each plane's range, [low, low + 2^bits), by
// histograms. The first has 64 bins an octave and the others are linear. A range that holds one
// value ends the search for its plane, as a rule in the third pass.
constexpr int BIN_BITS = 12, BINS = 1 << BIN_BITS, OCTAVE_BITS = 6;
constexpr i64 LARGEST = 1ll << 53;

struct Search { i64 bits, below, most, lead; };  // `lead` is LARGEST less the least value in range

// A block counts `per_block` values of one plane.
extern "C" __global__ void count_in_range(
    const i64* __restrict__ layers, const i32* __restrict__ first_blocks,
    const i32* __restrict__ frames, int photos, int per_block, bool first_pass,
    const i64* __restrict__ lows, i64* searches, i32* histograms) {
    __shared__ i32 counts[BINS];
    int photo = owner_of(blockIdx.x, first_blocks, photos), plane = blockIdx.y * photos + photo;
    Search& search = ((Search*)searches)[plane];
    int bits = first_pass ? 54 : search.bits;
    if (!bits) return;
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) counts[bin] = 0;
    __syncthreads();

    Frame frame = frame_of(frames, photo);
    const i64* values = layers + (i64)blockIdx.y * frame_of(frames, photos).start + frame.start;
    i64 low = lows[plane], most = -1, least = LARGEST;
    int start = (blockIdx.x - first_blocks[photo]) * per_block;
    int stop = min(start + per_block, frame.height * frame.width);
    for (int at = start + threadIdx.x; at < stop; at += STEPS * blockDim.x) {
        i64 loaded[STEPS];  // all loads are under way before the first is used
#pragma unroll
        for (int step = 0; step < STEPS; ++step)
            loaded[step] = at + step * (int)blockDim.x < stop ? values[at + step * blockDim.x] : -1;
        auto tally = held_count_in(counts);
#pragma unroll
        for (i64 value : loaded) {
            if ((u64)(value - low) >> bits) continue;
            int shift = max(first_pass ? 63 - __clzll(value) - OCTAVE_BITS : bits - BIN_BITS, 0);
            tally.add(((value - low) >> shift) + (first_pass ? shift << OCTAVE_BITS : 0), 1);
            most = max(most, value), least = min(least, value);
        }
    }
    most = warp_max(most), least = warp_min(least);
    if (lane_index() == 0 && most >= 0)
        atomicMax(&search.most, most), atomicMax(&search.lead, LARGEST - least);
    __syncthreads();
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x)
        if (counts[bin]) atomicAdd(histograms + plane * BINS + bin, counts[bin]);
}

// A block finds the bin that holds its plane's rank, and clears the histogram for the next pass.
extern "C" __global__ void narrow_range(const i32* __restrict__ ranks, bool first_pass, i64* lows,
                                        i64* searches, i32* histograms) {
    int plane = blockIdx.y * gridDim.x + blockIdx.x, rank = ranks[blockIdx.x];
    int share = BINS / blockDim.x, first = threadIdx.x * share;
    Search search = ((Search*)searches)[plane];
    if (!first_pass && !search.bits) return;
    i32* counts = histograms + plane * BINS;
    int own = 0, total;
    for (int bin = first; bin < first + share; ++bin) own += counts[bin];
    int below = search.below + block_sum_before(own, total);
    for (int bin = first; own && bin < first + share; ++bin) {
        int count = counts[bin];
        if (below <= rank && rank < below + count) {
            int bits = max(first_pass ? (bin >> OCTAVE_BITS) - 1 : (int)search.bits - BIN_BITS, 0);
            i64 low = lows[plane] + ((i64)(bin - (first_pass ? bits << OCTAVE_BITS : 0)) << bits);
            bool alone = search.most == LARGEST - search.lead;
            lows[plane] = alone ? search.most : low;
            ((Search*)searches)[plane] = {alone ? 0 : bits, below, 0, 0};
        }
        below += count;
        counts[bin] = 0;
    }
}
