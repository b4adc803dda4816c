// The three products of a convolution: its output, and the gradients of its weight and of its input. A dense layer is
// the convolution of images of one pixel. The weight is `[KERNEL_HEIGHT, KERNEL_WIDTH, CHANNELS, OUTPUTS]`.
//
// Constants: those four, HEIGHT, WIDTH, STRIDE, PADDING, RELU, CHANNELS_FIRST (of the output), and BYTES (whether the
// input is channels-first bytes, rather than channels-last floats).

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

// The input, as the matrix `[patches, PATCH_LEN]`.
struct Patches {
    const void* input;
    float offset, scale;

    __device__ float at(unsigned patch, unsigned k) const {
        size_t image = patch / POSITIONS;
        unsigned position = patch % POSITIONS, tap = k / CHANNELS, channel = k % CHANNELS;
        int y = position / OUTPUT_WIDTH * STRIDE + tap / KERNEL_WIDTH - PADDING;
        int x = position % OUTPUT_WIDTH * STRIDE + tap % KERNEL_WIDTH - PADDING;
        if (PADDING > 0 && !is_within(y, x, HEIGHT, WIDTH)) return 0.0f;
        size_t start = image * HEIGHT * WIDTH * CHANNELS;
        if (!BYTES) return static_cast<const float*>(input)[start + (y * WIDTH + x) * CHANNELS + channel];
        return (static_cast<const unsigned char*>(input)[start + (channel * HEIGHT + y) * WIDTH + x] - offset) * scale;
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
    Patches patches;
    const float *weight, *bias;
    float* output;

    __device__ float left(int row, int k) const { return patches.at(row, k); }
    __device__ float right(int k, int column) const { return weight[size_t(k) * OUTPUTS + column]; }
    __device__ void store(int row, int column, float sum) const {
        sum += bias[column];
        output[output_index(row, column)] = RELU && sum < 0.0f ? 0.0f : sum;
    }
};

// patchesᵀ · gradients. One more row, of ones, gives the bias's gradient.
struct WeightGradient {
    static constexpr bool LEFT_ALONG_K = false, RIGHT_ALONG_K = CHANNELS_FIRST;
    Patches patches;
    SumGradients gradients;
    float *weight, *bias;

    __device__ float left(int row, int k) const { return row < PATCH_LEN ? patches.at(k, row) : 1.0f; }
    __device__ float right(int k, int column) const { return gradients.at(k, column); }
    __device__ void store(int row, int column, float sum) const {
        (row < PATCH_LEN ? weight + size_t(row) * OUTPUTS : bias)[column] = sum;
    }
};

// The padded image is cut into cells of STRIDE × STRIDE pixels. All pixels of a cell lie in the same patches, so a row
// is a cell, a column is a channel of one of its pixels, and `k` is an output of one of those patches.
struct InputGradient {
    static constexpr bool LEFT_ALONG_K = !CHANNELS_FIRST, RIGHT_ALONG_K = true;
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
        if (!is_within(y, x, OUTPUT_HEIGHT, OUTPUT_WIDTH)) return 0.0f;
        return gradients.at(image * POSITIONS + y * OUTPUT_WIDTH + x, k % OUTPUTS);
    }
    __device__ float right(unsigned k, unsigned column) const {
        unsigned back = k / OUTPUTS, pixel = column / CHANNELS;
        int y = back / PATCHES_ACROSS * STRIDE + pixel / STRIDE, x = back % PATCHES_ACROSS * STRIDE + pixel % STRIDE;
        if (!is_within(y, x, KERNEL_HEIGHT, KERNEL_WIDTH)) return 0.0f;
        return weight[size_t((y * KERNEL_WIDTH + x) * CHANNELS + column % CHANNELS) * OUTPUTS + k % OUTPUTS];
    }
    __device__ void store(unsigned row, unsigned column, float sum) const {
        size_t image = row / (CELLS_DOWN * CELLS_ACROSS);
        unsigned cell = row % (CELLS_DOWN * CELLS_ACROSS), pixel = column / CHANNELS;
        int y = cell / CELLS_ACROSS * STRIDE + pixel / STRIDE - PADDING;
        int x = cell % CELLS_ACROSS * STRIDE + pixel % STRIDE - PADDING;
        if (is_within(y, x, HEIGHT, WIDTH))
            input[((image * HEIGHT + y) * WIDTH + x) * CHANNELS + column % CHANNELS] = sum;
    }
};

#ifdef ENTRY_forward
KERNEL forward(const void* input, const float* weight, const float* bias, float* output, float* parts, Work work) {
    multiply(Forward{{input, work.offset, work.scale}, weight, bias, output}, work, parts);
}
#endif

#ifdef ENTRY_weight_gradient
KERNEL weight_gradient(const void* input, const float* output, const float* output_gradient, float* weight, float* bias,
                       float* parts, Work work) {
    multiply(WeightGradient{{input, work.offset, work.scale}, {output, output_gradient}, weight, bias}, work, parts);
}
#endif

#ifdef ENTRY_input_gradient
KERNEL input_gradient(const float* weight, const float* output, const float* output_gradient, float* input,
                      float* parts, Work work) {
    multiply(InputGradient{{output, output_gradient}, weight, input}, work, parts);
}
#endif
