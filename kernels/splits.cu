// The search for splits. Sums are laid out as [node][searched feature][bin][lane], with one lane
// of 64 bits for stumps and LANES of 32 bits for trees. `found` holds a score and a cut for each
// node and searched feature.
#include "common.cuh"
#include "boosting.cuh"

constexpr int HALF_TILE = TILE / 2;  // a whole tile's lanes would not fit in shared memory

// Sum the weights into each feature's histogram. A job is one tile over one of `shares` parts of
// the rows. A block does `jobs` of them side by side: four if its shared memory allows, else two.
// Its histogram is laid out as [bin][feature], so with four jobs each of the 32 features stays in
// its own bank, whatever its codes are. A thread takes one row of one job at a time, and eight
// neighbouring threads each start at a different feature of their tile. So at every turn a warp's
// 32 threads add to 32 different features, and never to the same bank.
//   IN      codes (n_tiles, n_rows, TILE), weights (n_rows)
//   IN/OUT  sums (features, bins), zero at first
extern "C" __global__ void __launch_bounds__(1024)
stump_sums_uint8(const u8* __restrict__ codes, int n_tiles, int n_rows,
                 const i64* __restrict__ weights, int bins, int jobs, int shares, i64* sums) {
    extern __shared__ u32 halves[];
    int width = jobs * TILE, cells = bins * width;
    for (int at = threadIdx.x; at < 2 * cells; at += blockDim.x) halves[at] = 0;
    __syncthreads();

    int own_job = threadIdx.x % width / TILE, job = blockIdx.x * jobs + own_job;
    int tile = job % n_tiles, share = job / n_tiles;
    int members = blockDim.x / jobs, member = threadIdx.x / width * TILE + threadIdx.x % TILE;
    u32 *low = halves + own_job * TILE, *high = low + cells;
    const u64* rows = (const u64*)codes + (i64)tile * n_rows;
    int first = share < shares ? share * members + member : n_rows;  // the last block may have room
    for (int row = first; row < n_rows; row += shares * members) {
        u64 packed = rows[row];
        i64 weight = weights[row];
#pragma unroll
        for (int turn = 0; turn < TILE; ++turn) {
            int slot = (turn + threadIdx.x) % TILE;
            int at = (u8)(packed >> 8 * slot) * width + slot;
            add_in_halves(low + at, high + at, weight);
        }
    }
    __syncthreads();

    for (int bin = member; bin < bins; bin += members)
        for (int slot = 0; slot < TILE; ++slot) {
            i64 feature = slot * n_tiles + tile;
            i64 sum = joined(low[bin * width + slot], high[bin * width + slot]);
            if (sum) atomic_add(sums + feature * bins + bin, sum);
        }
}

// The same for tables with more than 256 bins, with a block for each job. Few rows share a code,
// so summing in shared memory first would gain nothing.
extern "C" __global__ void stump_sums_uint32(const u32* __restrict__ codes, int n_rows,
                                             const i64* __restrict__ weights, int bins, i64* sums) {
    const u32* tile = codes + (i64)blockIdx.x * n_rows * TILE;
    int stride = gridDim.y * blockDim.x;
    for (int at = blockIdx.y * blockDim.x + threadIdx.x; at < n_rows * TILE; at += stride) {
        i64 feature = at % TILE * gridDim.x + blockIdx.x;
        atomic_add(sums + feature * bins + tile[at], weights[at / TILE]);
    }
}

// A block sums the histograms of half a tile for one right child (or the root), over a part of the
// drawn rows. A thread takes a row at a time. `scan_level` derives the left children's histograms.
//   IN      codes; tiles, the searched ones; count, rows and lanes, as in a Gradients
//   IN      nodes, each drawn row's node; parents, the nodes in the level above, 0 for the root
//   IN/OUT  sums, zero at first for these nodes
extern "C" __global__ void tree_sums(const u8* __restrict__ codes, int n_rows,
                                     const i32* __restrict__ tiles, const i32* __restrict__ count,
                                     const i32* __restrict__ rows, const i32* __restrict__ lanes,
                                     const u16* __restrict__ nodes, int parents, int bins,
                                     i32* sums) {
    extern __shared__ i32 local[];
    int n_searched = gridDim.x / 2, searched = blockIdx.x / 2, half = blockIdx.x % 2;
    int node = parents + blockIdx.y, cells = bins * LANES, drawn = *count;
    if ((int)(blockIdx.z * blockDim.x) >= drawn) return;
    for (int at = threadIdx.x; at < HALF_TILE * cells; at += blockDim.x) local[at] = 0;
    __syncthreads();
    const u32* tile = (const u32*)codes + (i64)tiles[searched] * n_rows * 2 + half;
    for (int at = blockIdx.z * blockDim.x + threadIdx.x; at < drawn; at += gridDim.z * blockDim.x) {
        if (parents && nodes[at] != node) continue;
        u32 packed = tile[2 * rows[at]];
#pragma unroll
        for (int turn = 0; turn < LANES; ++turn) {
            int lane = (turn + threadIdx.x) % LANES;  // staggered, to spread a warp over the banks
            int amount = lanes[at * LANES + lane];
#pragma unroll
            for (int slot = 0; slot < HALF_TILE; ++slot)
                atomicAdd(local + slot * cells + (u8)(packed >> 8 * slot) * LANES + lane, amount);
        }
    }
    __syncthreads();
    for (int at = threadIdx.x; at < HALF_TILE * cells; at += blockDim.x) {
        i64 place = ((i64)node * TILE + half * HALF_TILE + at / cells) * n_searched + searched;
        if (local[at]) atomicAdd(sums + place * cells + at % cells, local[at]);
    }
}

// A stump's margin: the weight right of the cut minus the weight left of it.
__device__ inline double score(const i64 (&left)[1], const i64 (&total)[1], double, double) {
    return (double)(total[0] - 2 * left[0]);
}

// What a tree's split gains, or 0 if it leaves too little curvature on a side.
__device__ inline double score(const i32 (&left)[LANES], const i32 (&total)[LANES], double l2,
                               double least) {
    int curvature = total[LANES - 1], on_left = left[LANES - 1], on_right = curvature - on_left;
    if (on_left <= least || on_right <= least) return 0;
    i64 squares = 0, left_squares = 0, right_squares = 0;
#pragma unroll
    for (int lane = 0; lane < LANES - 1; ++lane) {
        int right = total[lane] - left[lane];
        squares += (i64)total[lane] * total[lane];
        left_squares += (i64)left[lane] * left[lane];
        right_squares += (i64)right * right;
    }
    double split = left_squares / (on_left + l2) + right_squares / (on_right + l2);
    return fmax(split - squares / (curvature + l2), 0.0);
}

// Whether this thread holds the warp's largest absolute score, and the lowest index among those.
__device__ inline bool wins(double best, int index) {
    bool largest = fabs(best) == warp_max(fabs(best));
    return warp_min(largest ? index * (i64)WARP + lane_index() : 1ll << 62) % WARP == lane_index();
}

// A warp finds one feature's best cut. Each thread takes a stretch of the bins.
template <int N, typename Sum>
__device__ void scan(const Sum* sums, int cuts, double l2, double least, double* found) {
    int stretch = cuts / WARP + 1;
    int first = lane_index() * stretch, stop = min(first + stretch, cuts + 1);
    Sum left[N] = {}, total[N];
    for (int bin = first; bin < stop; ++bin) {
#pragma unroll
        for (int lane = 0; lane < N; ++lane) left[lane] += sums[bin * N + lane];
    }
#pragma unroll
    for (int lane = 0; lane < N; ++lane) {
        Sum running = warp_running_sum(left[lane]);
        total[lane] = __shfl_sync(ALL_LANES, running, WARP - 1);
        left[lane] = running - left[lane];
    }
    double best = 0;
    int best_cut = 0;
    for (int cut = first; cut < min(stop, cuts); ++cut) {
#pragma unroll
        for (int lane = 0; lane < N; ++lane) left[lane] += sums[cut * N + lane];
        double candidate = score(left, total, l2, least);
        if (fabs(candidate) > fabs(best)) best = candidate, best_cut = cut;
    }
    if (wins(best, best_cut)) found[0] = best, found[1] = best_cut;
}

// A warp for each feature.
extern "C" __global__ void scan_stumps(const i64* __restrict__ sums, const i32* __restrict__ cuts,
                                       int bins, double* __restrict__ found) {
    i64 feature = thread_number() / WARP;
    scan<1>(sums + feature * bins, cuts[feature], 0, 0, found + 2 * feature);
}

// A warp finds the best cut of one searched feature for one node. A left child's place in `sums`
// still holds its parent's histogram, so it first subtracts its right sibling's to get its own.
//   IN/OUT  sums
//   IN      cuts, tiles; scale, which converts `l2` and `least` to the units of the sums
//   OUT     found
extern "C" __global__ void scan_level(i32* sums, const i32* __restrict__ cuts, int n_tiles,
                                      const i32* __restrict__ tiles, int n_searched, int bins,
                                      const double* __restrict__ scale, double l2, double least,
                                      double* __restrict__ found) {
    int place = thread_number() / WARP, node = blockIdx.y, parents = gridDim.y / 2;
    i64 cells = bins * LANES, places = n_searched * TILE;
    i32* own = sums + (node * places + place) * cells;
    if (node < parents) {
        const i32* sibling = own + parents * places * cells;
        for (int at = lane_index(); at < cells; at += WARP) own[at] -= sibling[at];
        __syncwarp();
    }
    int feature = place / n_searched * n_tiles + tiles[place % n_searched];
    found += 2 * (node * places + place);
    scan<LANES>(own, cuts[feature], l2 * *scale, least * *scale, found);
}

// A warp finds the feature with the largest absolute score, the first on a tie. One thread gets its
// index, and the others get -1.
__device__ inline int choose(const double* found, int places) {
    double best = 0;
    int chosen = 0;
    for (int place = lane_index(); place < places; place += WARP)
        if (fabs(found[2 * place]) > best) best = fabs(found[2 * place]), chosen = place;
    return wins(best, chosen) ? chosen : -1;
}

// One warp writes the best stump's feature, cut and margin to `record`. The constant stump competes
// too: it has every row on its left, so its margin is minus the sum of all weights.
extern "C" __global__ void choose_stump(const double* __restrict__ found, int n_features,
                                        const i64* __restrict__ sums, const i32* __restrict__ cuts,
                                        i64* __restrict__ record) {
    i64 constant = 0;
    for (int bin = lane_index(); bin <= cuts[0]; bin += WARP) constant -= sums[bin];
    constant = warp_sum(constant);
    int feature = choose(found, n_features);
    if (feature < 0) return;
    i64 margin = (i64)found[2 * feature];
    bool splits = abs(margin) >= abs(constant);
    record[0] = splits ? feature : 0;
    record[1] = splits ? (i64)found[2 * feature + 1] : cuts[0];
    record[2] = splits ? margin : constant;
}

// A block of one warp writes one node's best feature and cut to `level`.
extern "C" __global__ void choose_level(const double* __restrict__ found, int n_tiles,
                                        const i32* __restrict__ tiles, int n_searched,
                                        i32* __restrict__ level) {
    found += (i64)blockIdx.x * n_searched * TILE * 2;
    int place = choose(found, n_searched * TILE);
    if (place < 0) return;
    bool gains = found[2 * place] > 0;
    level[2 * blockIdx.x] = gains ? place / n_searched * n_tiles + tiles[place % n_searched] : 0;
    level[2 * blockIdx.x + 1] = gains ? (int)found[2 * place + 1] : NO_SPLIT;
}

// A thread moves a drawn row down to the next level.
extern "C" __global__ void route(const u8* __restrict__ codes, int n_tiles, int n_rows,
                                 const i32* __restrict__ count, const i32* __restrict__ rows,
                                 const i32* __restrict__ level, int n_nodes,
                                 u16* __restrict__ nodes) {
    i64 at = thread_number();
    if (at >= *count) return;
    int node = n_nodes > 1 ? nodes[at] : 0;
    bool right = code_of(codes, n_tiles, n_rows, level[2 * node], rows[at]) > level[2 * node + 1];
    nodes[at] = node + n_nodes * right;
}
