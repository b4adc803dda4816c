// The three products of a convolution: its output, and the gradients of its weight and of its input. A dense layer is
// the convolution of images of one pixel. The weight is `[KERNEL_HEIGHT, KERNEL_WIDTH, CHANNELS, OUTPUTS]`.
//
// Constants: those four, HEIGHT, WIDTH, STRIDE, PADDING, RELU, CHANNELS_FIRST (of the output), BYTES (whether the input
// is channels-first bytes, rather than channels-last floats), and the sides of each product's tiles.

constexpr int OUTPUT_HEIGHT = (HEIGHT + 2 * PADDING - KERNEL_HEIGHT) / STRIDE + 1;
constexpr int OUTPUT_WIDTH = (WIDTH + 2 * PADDING - KERNEL_WIDTH) / STRIDE + 1;
constexpr int POSITIONS = OUTPUT_HEIGHT * OUTPUT_WIDTH;
constexpr int PATCH_LEN = KERNEL_HEIGHT * KERNEL_WIDTH * CHANNELS;

__device__ inline bool is_within(int y, int x, int height, int width) {
    return unsigned(y) < unsigned(height) && unsigned(x) < unsigned(width);
}

// Patches are numbered through all images.
__device__ inline size_t output_index(unsigned patch, int output) {
    size_t image = patch / POSITIONS;
    return CHANNELS_FIRST ? (image * OUTPUTS + output) * POSITIONS + patch % POSITIONS
                          : size_t(patch) * OUTPUTS + output;
}

// A byte becomes (byte − offset) · scale.
struct Scaling {
    float offset, scale;
};

// The input, as the matrix `[patches, PATCH_LEN]`.
struct Patches {
    const void* input;
    Scaling scaling;

    __device__ float at(unsigned patch, unsigned k) const {
        size_t image = patch / POSITIONS;
        unsigned position = patch % POSITIONS, tap = k / CHANNELS, channel = k % CHANNELS;
        int y = position / OUTPUT_WIDTH * STRIDE + tap / KERNEL_WIDTH - PADDING;
        int x = position % OUTPUT_WIDTH * STRIDE + tap % KERNEL_WIDTH - PADDING;
        if (PADDING > 0 && !is_within(y, x, HEIGHT, WIDTH)) return 0.0f;
        size_t start = image * HEIGHT * WIDTH * CHANNELS;
        if (!BYTES) return static_cast<const float*>(input)[start + (y * WIDTH + x) * CHANNELS + channel];
        unsigned char byte = static_cast<const unsigned char*>(input)[start + (channel * HEIGHT + y) * WIDTH + x];
        return (byte - scaling.offset) * scaling.scale;
    }
};

// The gradient of the sums, before the ReLU, as the matrix `[patches, OUTPUTS]`.
struct SumGradients {
    const float *output, *output_gradient;

    __device__ float at(unsigned patch, int column) const {
        size_t index = output_index(patch, column);
        float gradient = output_gradient[index];
        return RELU && output[index] <= 0.0f ? 0.0f : gradient;
    }
};

// patches · weight + bias
struct Forward {
    static constexpr bool LEFT_ALONG_K = true, RIGHT_ALONG_K = false;
    static constexpr int STORED_TOGETHER = 1;
    Patches patches;
    const float *weight, *bias;
    float* output;

    __device__ float left(int row, int k) const { return patches.at(row, k); }
    __device__ float right(int k, int column) const { return weight[size_t(k) * OUTPUTS + column]; }
    __device__ void store(int row, int column, const float* sums) const {
        float sum = *sums + bias[column];
        output[output_index(row, column)] = RELU && sum < 0.0f ? 0.0f : sum;
    }
};

// patchesᵀ · gradients. One more row, of ones, gives the bias's gradient.
struct WeightGradient {
    static constexpr bool LEFT_ALONG_K = false, RIGHT_ALONG_K = CHANNELS_FIRST;
    static constexpr int STORED_TOGETHER = 1;
    Patches patches;
    SumGradients gradients;
    float *weight, *bias;

    __device__ float left(int row, int k) const {
        float value = patches.at(k, min(row, PATCH_LEN - 1));
        return row < PATCH_LEN ? value : 1.0f;
    }
    __device__ float right(int k, int column) const { return gradients.at(k, column); }
    __device__ void store(int row, int column, const float* sums) const {
        (row < PATCH_LEN ? weight + size_t(row) * OUTPUTS : bias)[column] = *sums;
    }
};

// The padded image is cut into cells of STRIDE × STRIDE pixels. All pixels of a cell lie in the same patches, so a row
// is a cell, a column is a channel of one of its pixels, and `k` is an output of one of those patches.
struct InputGradient {
    static constexpr bool LEFT_ALONG_K = !CHANNELS_FIRST, RIGHT_ALONG_K = true;
    static constexpr int STORED_TOGETHER = 1;
    static constexpr int CELLS_DOWN = (HEIGHT + PADDING + STRIDE - 1) / STRIDE;
    static constexpr int CELLS_ACROSS = (WIDTH + PADDING + STRIDE - 1) / STRIDE;
    static constexpr int PATCHES_ACROSS = (KERNEL_WIDTH + STRIDE - 1) / STRIDE;
    SumGradients gradients;
    const float* weight;
    float* input;

    __device__ float left(unsigned row, unsigned k) const {
        unsigned image = row / (CELLS_DOWN * CELLS_ACROSS), cell = row % (CELLS_DOWN * CELLS_ACROSS);
        unsigned back = k / OUTPUTS;
        int y = cell / CELLS_ACROSS - back / PATCHES_ACROSS, x = cell % CELLS_ACROSS - back % PATCHES_ACROSS;
        bool is_patch = is_within(y, x, OUTPUT_HEIGHT, OUTPUT_WIDTH);
        float gradient = gradients.at(image * POSITIONS + (is_patch ? y * OUTPUT_WIDTH + x : 0), k % OUTPUTS);
        return is_patch ? gradient : 0.0f;
    }
    __device__ float right(unsigned k, unsigned column) const {
        unsigned back = k / OUTPUTS, pixel = column / CHANNELS;
        int y = back / PATCHES_ACROSS * STRIDE + pixel / STRIDE, x = back % PATCHES_ACROSS * STRIDE + pixel % STRIDE;
        if (!is_within(y, x, KERNEL_HEIGHT, KERNEL_WIDTH)) return 0.0f;
        return weight[size_t((y * KERNEL_WIDTH + x) * CHANNELS + column % CHANNELS) * OUTPUTS + k % OUTPUTS];
    }
    __device__ void store(unsigned row, unsigned column, const float* sums) const {
        size_t image = row / (CELLS_DOWN * CELLS_ACROSS);
        unsigned cell = row % (CELLS_DOWN * CELLS_ACROSS), pixel = column / CHANNELS;
        int y = cell / CELLS_ACROSS * STRIDE + pixel / STRIDE - PADDING;
        int x = cell % CELLS_ACROSS * STRIDE + pixel % STRIDE - PADDING;
        if (is_within(y, x, HEIGHT, WIDTH))
            input[((image * HEIGHT + y) * WIDTH + x) * CHANNELS + column % CHANNELS] = *sums;
    }
};

#ifdef ENTRY_forward
struct Work {
    Scaling scaling;
    Cut cut;
};

KERNEL forward(const void* input, const float* weight, const float* bias, float* output, Scratch* scratch, Work work) {
    Forward product{{input, work.scaling}, weight, bias, output};
    multiply<TILE_ROWS, TILE_COLUMNS>(product, work.cut, blockIdx.x, scratch);
}
#endif

#ifdef ENTRY_backward
// A gradient that is not wanted has no tiles.
struct Work {
    Scaling scaling;
    Cut of_weight, of_input;
};

// The first blocks find the gradients of the weight and the bias, and the others that of the input.
KERNEL backward(const void* input, const float* weight, const float* output, const float* output_gradient,
                float* weight_gradient, float* bias_gradient, float* input_gradient, Scratch* scratch, Work work) {
    SumGradients gradients{output, output_gradient};
    unsigned weight_blocks = work.of_weight.tiles * work.of_weight.parts;
    if (blockIdx.x < weight_blocks) {
        WeightGradient product{{input, work.scaling}, gradients, weight_gradient, bias_gradient};
        multiply<WEIGHT_TILE_ROWS, WEIGHT_TILE_COLUMNS>(product, work.of_weight, blockIdx.x, scratch, 0);
    } else if (!BYTES) {
        InputGradient product{gradients, weight, input_gradient};
        multiply<INPUT_TILE_ROWS, INPUT_TILE_COLUMNS>(product, work.of_input, blockIdx.x - weight_blocks, scratch, 1);
    }
}
#endif
