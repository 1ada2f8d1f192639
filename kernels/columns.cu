// Fill the columns of a (slots, count) table of features: see backend/numpy/columns.py.
#include "frames.cuh"

// As in backend/steps.py.
enum Operation { LOOK_UP, COPY, ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, ABSOLUTE, SQUARE_ROOT };
constexpr int CONSTANT = -1, MOST_KEYS = 8, MOST_VALUES = 16;
struct Step { i32 operation, slot, left, right, constant; };
struct Likeness { i32 first_key, keys, first_value, values, first_sum; };

// A thread takes a row through all steps. A warp is at one step at a time, and so it never
// diverges, and reads and writes whole lines.
extern "C" __global__ void derive(float* table, int count, const i32* __restrict__ steps,
                                  int n_steps, const float* __restrict__ source, int source_count,
                                  const i32* __restrict__ rows) {
    i64 row = thread_number();
    if (row >= count) return;
    i64 source_row = rows ? rows[row] : row;
    for (int at = 0; at < n_steps; ++at) {
        Step step = ((const Step*)steps)[at];
        float& result = table[(i64)step.slot * count + row];
        if (step.operation == LOOK_UP) {
            result = source[(i64)step.left * source_count + source_row];
            continue;
        }
        auto operand = [&](i64 slot) {
            return slot == CONSTANT ? __int_as_float(step.constant) : table[slot * count + row];
        };
        float left = operand(step.left), right = operand(step.right);
        switch (step.operation) {
            case COPY: result = left; break;
            case ADD: result = left + right; break;
            case SUBTRACT: result = left - right; break;
            case MULTIPLY: result = left * right; break;
            case DIVIDE: result = left / right; break;
            case MINIMUM: result = left < right ? left : right; break;
            case ABSOLUTE: result = fabsf(left); break;
            case SQUARE_ROOT: result = sqrtf(left); break;
        }
    }
}

// A thread does a pixel.
extern "C" __global__ void coordinates(const i32* __restrict__ frames, int photos,
                                       const i32* __restrict__ pixels, int count,
                                       float* __restrict__ out) {
    i64 row = thread_number();
    if (row >= count) return;
    Place place = place_of(pixels[row], frames, photos);
    const int found[] = {place.y, place.x, place.frame.height, place.frame.width};
    for (int k = 0; k < 4; ++k) out[(i64)k * count + row] = found[k];
}

// A block does a photo. Below a value's bits is its inverted row, so that the first row wins a tie.
extern "C" __global__ void first_largest(const float* __restrict__ column,
                                         const i32* __restrict__ offsets, i32* __restrict__ rows) {
    __shared__ u64 warp_bests[WARP];
    int first = offsets[blockIdx.x], stop = offsets[blockIdx.x + 1];
    u64 best = 0;
    for (int row = first + threadIdx.x; row < stop; row += blockDim.x)
        best = max(best, (u64)__float_as_uint(column[row]) << 32 | ~(u32)row);
    best = warp_max(best);
    if (lane_index() == 0) warp_bests[warp_index()] = best;
    __syncthreads();
    for (int warp = 0; warp < (int)blockDim.x / WARP; ++warp) best = max(best, warp_bests[warp]);
    for (int row = first + threadIdx.x; row < stop; row += blockDim.x) rows[row] = ~(u32)best;
}

constexpr int TILE = 64;  // a block's threads, and the other rows that it stages at once

struct alignas(16) Staged { float keys[MOST_KEYS], values[MOST_VALUES]; };

// With the sizes known to the compiler, the loop over the others has no branch and loads 16 bytes
// at a time. Spare keys are 0 on both sides, and adding 0 changes no distance.
template <int KEYS, int VALUES>
__device__ inline void sum_over_others(float* table, i64 count, Likeness query, int row,
                                       bool has_row, int first_other, int stop_other,
                                       Staged* staged) {
    float keys[KEYS], sums[VALUES] = {};
#pragma unroll
    for (int k = 0; k < KEYS; ++k)
        keys[k] = has_row && k < query.keys ? table[(query.first_key + k) * count + row] : 0;
    for (int first = first_other; first < stop_other; first += TILE) {
        int size = min(TILE, stop_other - first);
        if ((int)threadIdx.x < size) {
            const float* other = table + first + threadIdx.x;
            Staged& own = staged[threadIdx.x];
            for (int k = 0; k < KEYS; ++k)
                own.keys[k] = k < query.keys ? other[(query.first_key + k) * count] : 0;
            for (int k = 0; k < VALUES; ++k)
                own.values[k] = k < query.values ? other[(query.first_value + k) * count] : 0;
        }
        __syncthreads();
#pragma unroll 2
        for (int other = 0; other < (has_row ? size : 0); ++other) {
            float distance = 1;
#pragma unroll
            for (int k = 0; k < KEYS; ++k) {
                float step = keys[k] - staged[other].keys[k];
                distance += step * step;
            }
            float near = 1 / distance, weight = (near * near) * (near * near);
#pragma unroll
            for (int k = 0; k < VALUES; ++k) sums[k] += weight * staged[other].values[k];
        }
        __syncthreads();
    }
#pragma unroll
    for (int k = 0; k < VALUES; ++k)
        if (has_row && k < query.values) table[(query.first_sum + k) * count + row] = sums[k];
}

// A block does query blockIdx.y for TILE rows of one photo. A thread keeps one row's keys and sums
// in registers, and meets the others in order, since floats do not associate.
extern "C" __global__ void __launch_bounds__(TILE) similar_sums(
    float* table, int count, const i32* __restrict__ first_blocks, const i32* __restrict__ own,
    const i32* __restrict__ others, int photos, const i32* __restrict__ queries) {
    __shared__ Staged staged[TILE];
    Likeness query = ((const Likeness*)queries)[blockIdx.y];
    int photo = owner_of(blockIdx.x, first_blocks, photos);
    int row = own[photo] + (blockIdx.x - first_blocks[photo]) * TILE + threadIdx.x;
    bool has_row = row < own[photo + 1];
    int first = others[photo], stop = others[photo + 1];
    if (query.keys <= 4 && query.values <= 4)
        sum_over_others<4, 4>(table, count, query, row, has_row, first, stop, staged);
    else if (query.keys <= 4)
        sum_over_others<4, MOST_VALUES>(table, count, query, row, has_row, first, stop, staged);
    else if (query.values <= 10)
        sum_over_others<MOST_KEYS, 10>(table, count, query, row, has_row, first, stop, staged);
    else
        sum_over_others<MOST_KEYS, MOST_VALUES>(table, count, query, row, has_row, first, stop,
                                                staged);
}
