// Send the rows of a table through boosted trees, or through stumps: see backend/numpy/scoring.py.
// Floats arrive as their bits.
#include "common.cuh"
#include "boosting.cuh"

// Codes lie in groups of 32 rows, as [group][word][row], with four features in a word. So each lane
// has a bank of shared memory to itself, whichever feature its node asks for.

constexpr int CLASS_GROUP = 8;  // as in backend/steps.py
constexpr int CLASSES_AT_ONCE = 2 * CLASS_GROUP;

// A warp codes four features of group blockIdx.x, and a lane does one row.
extern "C" __global__ void encode_columns(const i32* __restrict__ columns, int n_features,
                                          int n_rows, const i32* __restrict__ edges, int n_edges,
                                          u32* __restrict__ codes) {
    int words = (n_features + 3) / 4, word = blockIdx.y * (blockDim.x / WARP) + warp_index();
    if (word >= words) return;
    int row = min((int)blockIdx.x * WARP + lane_index(), n_rows - 1);
    u32 packed = 0;
#pragma unroll
    for (int byte = 0; byte < 4; ++byte) {
        i64 feature = min(4 * word + byte, n_features - 1);
        int key = order_key(columns[feature * n_rows + row]), below = 0;
        for (int step = n_edges / 2; step; step /= 2)
            if (order_key(edges[feature * n_edges + below + step - 1]) < key) below += step;
        packed |= (u32)below << 8 * byte;
    }
    codes[((i64)blockIdx.x * words + word) * WARP + lane_index()] = packed;
}

// A block does a group of rows, whose codes it stages in shared memory if they fit. Its warps share
// out the trees, so a tree is read once for the whole group. A lane walks with one row, and sums
// the classes of blockIdx.y in registers.
extern "C" __global__ void sum_leaves(const u32* __restrict__ codes, int words, bool staged,
                                      int n_rows, const i32* __restrict__ nodes, int n_trees,
                                      int n_nodes, const i32* __restrict__ leaves, int n_classes,
                                      i32* sums) {
    extern __shared__ u32 shared_codes[];
    const u32* group = codes + (i64)blockIdx.x * words * WARP;
    if (staged) {
        for (int at = threadIdx.x; at < words * WARP; at += blockDim.x) shared_codes[at] = group[at];
        __syncthreads();
        group = shared_codes;
    }
    i64 row = (i64)blockIdx.x * WARP + lane_index();
    if (row >= n_rows) return;
    const u8* own_codes = (const u8*)(group + lane_index());
    int first = blockIdx.y * CLASSES_AT_ONCE, own[CLASSES_AT_ONCE] = {};
#pragma unroll 2
    for (i64 tree = warp_index(); tree < n_trees; tree += blockDim.x / WARP) {
        const i32* own_nodes = nodes + tree * n_nodes;
        int leaf = 0;
        for (int level = 1; level <= n_nodes; level *= 2) {
            int node = own_nodes[level - 1 + leaf], feature = node >> 8;
            if (own_codes[(feature >> 2) * 4 * WARP + (feature & 3)] > (node & 255)) leaf += level;
        }
#pragma unroll
        for (int k = 0; k < CLASSES_AT_ONCE; k += 4) {
            if (first + k >= n_classes) break;
            i64 own_tree = (first + k) / CLASS_GROUP * (i64)n_trees + tree;
            const i32* scores = leaves + (own_tree * (n_nodes + 1) + leaf) * CLASS_GROUP;
            int4 four = *(const int4*)(scores + k % CLASS_GROUP);
            own[k] += four.x, own[k + 1] += four.y, own[k + 2] += four.z, own[k + 3] += four.w;
        }
    }
#pragma unroll
    for (int k = 0; k < CLASSES_AT_ONCE; ++k)
        if (first + k < n_classes) atomicAdd(sums + row * n_classes + first + k, own[k]);
}

// A thread sums one class's stumps for one row.
extern "C" __global__ void sum_votes(const i32* __restrict__ table, i64 n_rows, int n_features,
                                     const i32* __restrict__ features,
                                     const i32* __restrict__ thresholds,
                                     const i32* __restrict__ votes, int rounds, int n_classes,
                                     i64* __restrict__ sums) {
    i64 at = thread_number(), total = 0;
    if (at >= n_rows * n_classes) return;
    const i32* values = table + at / n_classes * n_features;
    for (i64 stump = at % n_classes; stump < (i64)rounds * n_classes; stump += n_classes) {
        bool is_above = order_key(values[features[stump]]) > order_key(thresholds[stump]);
        total += is_above ? votes[stump] : -(i64)votes[stump];
    }
    sums[at] = total;
}
