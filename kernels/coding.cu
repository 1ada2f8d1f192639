#include "common.cuh"
#include "boosting.cuh"

constexpr int PATCH_ROWS = 64;
constexpr int PATCH_COLUMNS = 16;

// A block turns a patch of the table on its side in shared memory, so that reads and writes are
// both contiguous.
extern "C" __global__ void sort_keys(const i32* __restrict__ bits, int n_rows, int n_features,
                                     int first, int n_columns, i32* __restrict__ keys) {
    __shared__ i32 patch[PATCH_ROWS][PATCH_COLUMNS + 1];
    int top = blockIdx.x * PATCH_ROWS, left = blockIdx.y * PATCH_COLUMNS;
    for (int at = threadIdx.x; at < PATCH_ROWS * PATCH_COLUMNS; at += blockDim.x) {
        int row = at / PATCH_COLUMNS, column = at % PATCH_COLUMNS;
        if (top + row < n_rows && left + column < n_columns)
            patch[row][column] = bits[(i64)(top + row) * n_features + first + left + column];
    }
    __syncthreads();
    for (int at = threadIdx.x; at < PATCH_ROWS * PATCH_COLUMNS; at += blockDim.x) {
        int row = at % PATCH_ROWS, column = at / PATCH_ROWS;
        if (top + row < n_rows && left + column < n_columns)
            keys[(i64)(left + column) * n_rows + top + row] = order_key(patch[row][column]);
    }
}

// A thread codes one row of one tile. Its eight binary searches go in step, so their loads overlap,
// and neighbouring threads read neighbouring features.
template <typename Code>
__device__ void encode(const i32* bits, int n_rows, int n_features, const i32* edges, int n_edges,
                       int n_tiles, Code* codes) {
    i64 row = thread_number() / n_tiles;
    int tile = thread_number() % n_tiles;
    if (row >= n_rows) return;
    int keys[TILE], below[TILE];
#pragma unroll
    for (int slot = 0; slot < TILE; ++slot) {
        int feature = slot * n_tiles + tile;
        keys[slot] = feature < n_features ? order_key(bits[row * n_features + feature]) : 0;
        below[slot] = 0;
    }
    for (int step = (n_edges + 1) / 2; step; step /= 2) {
#pragma unroll
        for (int slot = 0; slot < TILE; ++slot) {
            i64 feature = slot * n_tiles + tile;
            i64 probe = feature * n_edges + below[slot] + step - 1;
            if (feature < n_features && edges[probe] < keys[slot]) below[slot] += step;
        }
    }
    struct alignas(TILE) Row { Code slots[TILE]; } coded;
#pragma unroll
    for (int slot = 0; slot < TILE; ++slot) coded.slots[slot] = below[slot];
    ((Row*)codes)[(i64)tile * n_rows + row] = coded;
}

extern "C" __global__ void encode_uint8(const i32* __restrict__ bits, int n_rows, int n_features,
                                        const i32* __restrict__ edges, int n_edges, int n_tiles,
                                        u8* __restrict__ codes) {
    encode(bits, n_rows, n_features, edges, n_edges, n_tiles, codes);
}

extern "C" __global__ void encode_uint32(const i32* __restrict__ bits, int n_rows, int n_features,
                                         const i32* __restrict__ edges, int n_edges, int n_tiles,
                                         u32* __restrict__ codes) {
    encode(bits, n_rows, n_features, edges, n_edges, n_tiles, codes);
}
