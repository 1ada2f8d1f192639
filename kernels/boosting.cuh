// What the boosting kernels share. The constants are those of backend/tables.py.
constexpr int TILE = 8;
constexpr int LANES = 8;
constexpr int NO_SPLIT = 255;

// A float's bits as an integer of the same order. Comparing floats would flush denormals.
__device__ inline int order_key(int bits) { return bits >= 0 ? bits : -(bits & 0x7fffffff); }

template <typename Code>
__device__ inline int code_of(const Code* codes, int n_tiles, int n_rows, int feature, i64 row) {
    return codes[((i64)(feature % n_tiles) * n_rows + row) * TILE + feature / n_tiles];
}

// Shared memory adds 32 bits in one step but 64 only in a loop, so a sum is kept in two words.
__device__ inline void add_in_halves(u32* low, u32* high, i64 amount) {
    u32 part = (u32)amount;
    u32 carry = atomicAdd(low, part) + part < part;
    atomicAdd(high, (u32)((u64)amount >> 32) + carry);
}

__device__ inline i64 joined(u32 low, u32 high) { return (i64)((u64)high << 32 | low); }
