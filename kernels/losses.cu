// What a round of boosting does to each row. In every kernel, a thread takes a row at a time.
// backend/numpy/losses.py defines the results and the arguments.
#include "common.cuh"
#include "boosting.cuh"

constexpr int EXP_SHIFT = 4;
constexpr int CERTAIN = 1 << 15;

// Add the amounts of a block's threads to `total` with one atomic. Every thread must call it.
__device__ inline void add_up(i64 amount, i64* total) {
    i64 sum;
    block_sum_before(amount, sum);
    if (threadIdx.x == 0) atomic_add(total, sum);
}

// Rescale the weights after a stump, and add their new sum to the next round's record.
//   IN      codes (n_tiles, n_rows, TILE), repeats (n_rows)
//   IN/OUT  weights (n_rows), records (2, 4)
template <typename Code>
__device__ void reweight(const Code* codes, int n_tiles, int n_rows, i64* weights,
                         const double* repeats, i64* records) {
    int feature = records[0], cut = records[1];
    i64 margin = records[2], total = records[3], error = (total - abs(margin)) / 2;
    if (margin == 0 || error <= 0) return;
    double wrong = (double)(1ll << 51) / error, right = (double)(1ll << 51) / (total - error);
    i64 sum = 0;
    for (i64 row = thread_number(); row < n_rows; row += gridDim.x * blockDim.x) {
        i64 weight = weights[row];
        bool yes = (code_of(codes, n_tiles, n_rows, feature, row) > cut) == (margin > 0);
        double each = abs(weight) / repeats[row] * (yes == (weight > 0) ? right : wrong);
        i64 size = (i64)(fmax(rint(each), 1.0) * repeats[row]);
        weights[row] = weight < 0 ? -size : size;
        sum += size;
    }
    add_up(sum, records + 7);
}

extern "C" __global__ void reweight_uint8(const u8* __restrict__ codes, int n_tiles, int n_rows,
                                          i64* __restrict__ weights,
                                          const double* __restrict__ repeats, i64* records) {
    reweight(codes, n_tiles, n_rows, weights, repeats, records);
}

extern "C" __global__ void reweight_uint32(const u32* __restrict__ codes, int n_tiles, int n_rows,
                                           i64* __restrict__ weights,
                                           const double* __restrict__ repeats, i64* records) {
    reweight(codes, n_tiles, n_rows, weights, repeats, records);
}

__device__ inline void softmax_row(const i32* scores, int n_classes, const u32* exps, int n_exps,
                                   u16* probabilities) {
    int top = scores[0];
    for (int k = 1; k < n_classes; ++k) top = max(top, scores[k]);
    auto power = [&](int k) {
        return exps[min(((i64)top - scores[k]) >> EXP_SHIFT, n_exps - 1ll)];
    };
    i64 total = 0;
    for (int k = 0; k < n_classes; ++k) total += power(k);
    i64 share = ((i64)CERTAIN << 40) / total;
    for (int k = 0; k < n_classes; ++k) probabilities[k] = power(k) * share >> 40;
}

extern "C" __global__ void softmax(const i32* __restrict__ scores, i64 n_rows, int n_classes,
                                   const u32* __restrict__ exps, int n_exps,
                                   u16* __restrict__ probabilities) {
    i64 row = thread_number(), first = row * n_classes;
    if (row < n_rows) softmax_row(scores + first, n_classes, exps, n_exps, probabilities + first);
}

extern "C" __global__ void take_step(i32* __restrict__ scores, int n_rows, int n_classes,
                                     const i32* __restrict__ leaves, const i32* __restrict__ steps,
                                     const u32* __restrict__ exps, int n_exps,
                                     u16* __restrict__ probabilities) {
    i64 row = thread_number(), first = row * n_classes;
    if (row >= n_rows) return;
    for (int k = 0; k < n_classes; ++k) scores[first + k] += steps[leaves[row] * n_classes + k];
    softmax_row(scores + first, n_classes, exps, n_exps, probabilities + first);
}

// SplitMix64's step.
__device__ inline u64 mix(u64 key) {
    key += 0x9E3779B97F4A7C15ull;
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9ull;
    key = (key ^ key >> 27) * 0x94D049BB133111EBull;
    return key ^ key >> 31;
}

extern "C" __global__ void row_keys(const u8* __restrict__ codes, int n_tiles, int n_rows,
                                    u64* __restrict__ keys) {
    i64 row = thread_number();
    if (row >= n_rows) return;
    u64 key = 0;
    for (i64 tile = 0; tile < n_tiles; ++tile)
        key = mix(key ^ ((const u64*)codes)[tile * n_rows + row]);
    keys[row] = key;
}

// A row's need is its weight times the probability given to the wrong classes.
//   OUT     needs (n_rows)
//   IN/OUT  total, their sum; zero at first
extern "C" __global__ void sum_needs(const u16* __restrict__ probabilities, int n_rows,
                                     int n_classes, const i32* __restrict__ labels,
                                     const i32* __restrict__ weights, i64* __restrict__ needs,
                                     i64* total) {
    i64 row = thread_number(), need = 0;
    if (row < n_rows) {
        need = (i64)weights[row] * (CERTAIN - probabilities[row * n_classes + labels[row]]);
        needs[row] = need;
    }
    add_up(need, total);
}

// A thread decides whether its row is drawn, and if so writes its gradients. A warp reserves places
// in the output for all its drawn rows with one atomic, so their order is not fixed.
//   IN      probabilities, labels, weights, needs, total, keys, sketch
//   IN/OUT  count, zero at first
//   OUT     rows, lanes and unit: the `rows`, `lanes` and `scale` of a Gradients
extern "C" __global__ void draw_gradients(
    const u16* __restrict__ probabilities, int n_rows, int n_classes,
    const i32* __restrict__ labels, const i32* __restrict__ weights, const i64* __restrict__ needs,
    const i64* __restrict__ total, const u64* __restrict__ keys, u64 salt, i64 wanted,
    const i32* __restrict__ sketch, i32* count, i32* __restrict__ rows, i32* __restrict__ lanes,
    double* __restrict__ unit) {
    i64 row = thread_number(), bar = *total / wanted + 1;
    double scale = (1 << 29) / (*total + (double)bar * n_rows);
    if (row == 0) *unit = scale * CERTAIN;
    bool drawn = row < n_rows && (mix(keys[row] ^ salt) >> 32) * 0x1p-32 * bar < needs[row];
    u32 voters = __ballot_sync(ALL_LANES, drawn);
    int at = lane_index() == 0 && voters ? atomicAdd(count, __popc(voters)) : 0;
    at = __shfl_sync(ALL_LANES, at, 0) + __popc(voters & lanes_before());
    if (!drawn) return;

    int sums[LANES] = {}, label = labels[row];
    i64 curvature = 0;
    for (int k = 0; k < n_classes; ++k) {
        int probability = probabilities[row * n_classes + k];
        int gradient = sketch[2 * k + 1] * (probability - CERTAIN * (k == label));
        curvature += probability * (CERTAIN - probability);
#pragma unroll
        for (int lane = 0; lane < LANES - 1; ++lane)  // an index would push `sums` out of registers
            sums[lane] += lane == sketch[2 * k] ? gradient : 0;
    }
    sums[LANES - 1] = curvature / (2 * CERTAIN);
    double factor = (double)max(needs[row], bar) / needs[row] * weights[row] * scale;
    rows[at] = row;
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane)
        lanes[at * LANES + lane] = (int)rint(sums[lane] * factor);
}

// A thread finds its row's leaf, and adds the row's gradients and curvatures to that leaf's sums.
// If the sums fit in shared memory, `n_local` is their number and a block adds up there first;
// otherwise it is 0. Threads start at different classes, so that those in one leaf do not all wait
// for the same sum.
//   IN      codes, tree (n_leaves - 1, 2), probabilities, labels, weights
//   OUT     leaves (n_rows)
//   IN/OUT  sums (2, n_leaves, n_classes), zero at first
extern "C" __global__ void leaf_sums(const u8* __restrict__ codes, int n_tiles, int n_rows,
                                     const i32* __restrict__ tree, int n_leaves,
                                     const u16* __restrict__ probabilities, int n_classes,
                                     const i32* __restrict__ labels,
                                     const i32* __restrict__ weights, int n_local,
                                     i32* __restrict__ leaves, i64* sums) {
    extern __shared__ u32 halves[];
    for (int at = threadIdx.x; at < 2 * n_local; at += blockDim.x) halves[at] = 0;
    __syncthreads();
    auto add = [&](int at, i64 amount) {
        if (amount == 0) return;
        if (n_local) add_in_halves(halves + at, halves + n_local + at, amount);
        else atomic_add(sums + at, amount);
    };
    for (i64 row = thread_number(); row < n_rows; row += gridDim.x * blockDim.x) {
        int leaf = 0;
        for (int nodes = 1; nodes < n_leaves; nodes *= 2) {
            const i32* split = tree + 2 * (nodes - 1 + leaf);
            leaf += nodes * (code_of(codes, n_tiles, n_rows, split[0], row) > split[1]);
        }
        leaves[row] = leaf;
        i64 weight = weights[row];
        int label = labels[row], k = threadIdx.x % n_classes;
        for (int turn = 0; weight && turn < n_classes; ++turn, k = k + 1 < n_classes ? k + 1 : 0) {
            int probability = probabilities[row * n_classes + k];
            int curvature = probability * (CERTAIN - probability) / CERTAIN;
            add(leaf * n_classes + k, weight * (CERTAIN * (k == label) - probability));
            add((n_leaves + leaf) * n_classes + k, weight * curvature);
        }
    }
    __syncthreads();
    for (int at = threadIdx.x; at < n_local; at += blockDim.x)
        if (i64 sum = joined(halves[at], halves[n_local + at])) atomic_add(sums + at, sum);
}
