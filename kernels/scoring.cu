#include "common.cuh"
#include "boosting.cuh"

constexpr int CLASSES_AT_ONCE = 16;

// A thread sends one row through every gridDim.y-th tree, and sums up to 16 classes in registers.
// A warp is in one tree at a time. Floats arrive as their bits.
extern "C" __global__ void sum_leaves(const i32* __restrict__ table, i64 n_rows, int n_features,
                                      const i32* __restrict__ features,
                                      const i32* __restrict__ thresholds, int n_trees, int n_nodes,
                                      const i32* __restrict__ leaves, int n_classes, i64* sums) {
    i64 row = thread_number();
    if (row >= n_rows) return;
    const i32* values = table + row * n_features;
    int first = blockIdx.z * CLASSES_AT_ONCE;
    i64 own[CLASSES_AT_ONCE] = {};
    for (i64 tree = blockIdx.y; tree < n_trees; tree += gridDim.y) {
        int leaf = 0;
        for (int nodes = 1; nodes <= n_nodes; nodes *= 2) {
            i64 node = tree * n_nodes + nodes - 1 + leaf;
            leaf += nodes * (order_key(values[features[node]]) > order_key(thresholds[node]));
        }
        const i32* scores = leaves + (tree * (n_nodes + 1) + leaf) * n_classes + first;
#pragma unroll
        for (int k = 0; k < CLASSES_AT_ONCE; ++k)
            if (first + k < n_classes) own[k] += scores[k];
    }
#pragma unroll
    for (int k = 0; k < CLASSES_AT_ONCE; ++k)
        if (first + k < n_classes) atomic_add(sums + row * n_classes + first + k, own[k]);
}
