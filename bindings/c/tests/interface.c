// Every call, with good and bad arguments. Run it from the repository's root.
// `scripts/check_unsafe` defines SANITIZED, and also has it make the mistakes that must be caught.
#define _DEFAULT_SOURCE
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "brownian.h"

#define CHECK(condition)                                                                                 \
    do {                                                                                                 \
        if (!(condition)) {                                                                              \
            fprintf(stderr, "line %d: %s\nlast error: %s\n", __LINE__, #condition, brownian_last_error()); \
            _exit(1);                                                                                    \
        }                                                                                                \
    } while (0)
#define OK(call) CHECK((call) == BROWNIAN_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(brownian_last_error(), words))
#define REFUSED(call, words) FAILS(call, BROWNIAN_INVALID, words)

static BrownianEngine *engine;
static BrownianDetector *detector;
static BrownianFrame photo;
static BrownianDetections people;

static bool are_the_people(BrownianDetections *found, const BrownianDetections *wanted) {
    bool same = found->count == wanted->count &&
                (!found->count || !memcmp(found->items, wanted->items, found->count * sizeof *found->items));
    brownian_detections_free(found);
    return same;
}

static bool has_the_people(const BrownianFrame *frame, const BrownianDetections *wanted) {
    BrownianDetections found;
    OK(brownian_detect(detector, frame, &found));
    return are_the_people(&found, wanted);
}

#ifdef SANITIZED
void __asan_poison_memory_region(const volatile void *start, size_t bytes);
#define forbid __asan_poison_memory_region
#define allocate malloc
#define release free
#else
#define forbid(start, bytes)
#define release(start) (void)(start)

// Memory that ends where a page that cannot be read begins.
static void *allocate(size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), whole = (bytes + page - 1) / page * page;
    uint8_t *start = mmap(NULL, whole + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED && !mprotect(start + whole, page, PROT_NONE));
    return start + whole - bytes;
}
#endif

static void *copy_of(const void *values, size_t bytes) { return memcpy(allocate(bytes), values, bytes); }

// Each is NaN, which would spread if the library read it.
static float *floats(size_t count) { return memset(allocate(count * sizeof(float)), 0xff, count * sizeof(float)); }

static size_t sample_bytes(uint32_t format) {
    return format == BROWNIAN_FORMAT_LAYERS_F32 ? 4 : format == BROWNIAN_FORMAT_LAYERS_U16 ? 2 : 1;
}

// Gives a frame noise, in blocks that end at the last pixel. Only the layout depends on the other arguments.
static BrownianFrame with_noise(BrownianFrame frame, size_t padding, bool apart) {
    const size_t channels[] = {3, 3, 4, 4, 1, 1, 1, frame.layers, frame.layers, frame.layers};
    size_t planes = frame.format == BROWNIAN_FORMAT_I420 ? 3 : frame.format == BROWNIAN_FORMAT_NV12 ? 2 : 1;
    size_t sample = sample_bytes(frame.format), chroma = (frame.width + 1) / 2 * (planes == 2 ? 2 : 1);
    size_t row[] = {frame.width * channels[frame.format] * sample, chroma, chroma};
    size_t rows[] = {frame.height, (frame.height + 1) / 2, (frame.height + 1) / 2};
    size_t stride[3], start[4] = {0};
    for (size_t i = 0; i < planes; i++) {
        stride[i] = row[i] + padding * sample;
        if (i && !apart) stride[i] = planes == 3 ? (stride[0] + 1) / 2 : stride[0] > chroma ? stride[0] : chroma;
        start[i + 1] = start[i] + stride[i] * rows[i];
    }
    uint8_t *joined = apart ? NULL : allocate(start[planes] - stride[planes - 1] + row[planes - 1]);
    srand(1);
    for (size_t i = 0; i < planes; i++) {
        uint8_t *plane = apart ? allocate((rows[i] - 1) * stride[i] + row[i]) : joined + start[i];
        if (apart || i == 0) frame.planes[i] = plane, frame.strides[i] = padding ? (ptrdiff_t)stride[i] : 0;
        for (size_t y = 0; y < rows[i]; y++, plane += y < rows[i] ? stride[i] : 0) {
            // The top byte keeps a float between a half and two.
            for (size_t x = 0; x < row[i]; x++) plane[x] = (uint8_t)(x % sample == 3 ? 0x3f : rand());
            if (y + 1 < rows[i]) {
                forbid(plane + row[i], stride[i] - row[i]);
            }
        }
    }
    return frame;
}

typedef struct {
    size_t count;
    float *matrices;
    BrownianDetections found;
} Results;

static Results use_up(BrownianFrame frame) {
    BrownianDescribeOptions options = {.patch = frame.width < 5 ? 1 : 5, .stride = 2, .means = true};
    BrownianRegion *all = copy_of(&(BrownianRegion){0, 0, frame.width, frame.height}, sizeof *all);
    BrownianShape shape;
    OK(brownian_grid_shape(&frame, &options, &shape));
    size_t count = shape.rows * shape.columns * shape.entries;
    Results results = {count + shape.entries, floats(count + shape.entries), {0}};
    float *grid = floats(count);
    OK(brownian_describe(engine, &frame, &options, grid, count));
    OK(brownian_describe_regions(engine, &frame, &options, all, 1, results.matrices + count, shape.entries));
    memcpy(results.matrices, grid, count * sizeof *grid);
    for (size_t i = 0; i < results.count; i++) CHECK(isfinite(results.matrices[i]));
    if (!frame.layers) OK(brownian_detect(detector, &frame, &results.found));
    for (int i = 0; i < 3; i++) release((void *)frame.planes[i]);
    release(grid), release(all);
    return results;
}

static void every_format_is_read_within_its_rows_at_any_size(void) {
    const size_t sizes[][3] = {{1, 1, 1}, {2, 3, 2}, {33, 7, 13}, {67, 131, 3}};
    for (uint32_t format = 0; format <= BROWNIAN_FORMAT_LAYERS_F32; format++) {
        for (size_t i = 0; i < 4; i++) {
            size_t layers = format < BROWNIAN_FORMAT_LAYERS_U8 ? 0 : sizes[i][2];
            BrownianFrame frame = {format, sizes[i][0], sizes[i][1], .layers = layers};
            Results tight = use_up(with_noise(frame, 0, false));
            for (int layout = 1; layout < 4; layout++) {
                Results other = use_up(with_noise(frame, layout & 1 ? 29 : 0, layout & 2));
                CHECK(!memcmp(other.matrices, tight.matrices, tight.count * sizeof(float)));
                CHECK(are_the_people(&other.found, &tight.found));
                release(other.matrices);
            }
            brownian_detections_free(&tight.found);
            release(tight.matrices);
        }
    }
}

static void packed_frames_are_their_picture(void) {
    const struct {
        uint32_t format;
        size_t step, red;
    } formats[] = {{BROWNIAN_FORMAT_RGB, 3, 0}, {BROWNIAN_FORMAT_BGR, 3, 2}, {BROWNIAN_FORMAT_RGBA, 4, 0}, {BROWNIAN_FORMAT_BGRA, 4, 2}};
    for (size_t i = 0; i < 4; i++) {
        size_t step = formats[i].step, red = formats[i].red, stride = 640 * step + 7;
        uint8_t *bytes = allocate(479 * stride + 640 * step);
        const uint8_t *rgb = photo.planes[0];
        for (size_t at = 0; at < 640 * 480; at++, rgb += 3) {
            uint8_t *pixel = bytes + at / 640 * stride + at % 640 * step;
            pixel[red] = rgb[0], pixel[1] = rgb[1], pixel[2 - red] = rgb[2];
        }
        BrownianFrame frame = {formats[i].format, 640, 480, .planes = {bytes}, .strides = {(ptrdiff_t)stride}};
        CHECK(has_the_people(&frame, &people));
        release(bytes);
    }
}

static void colourless_yuv_is_its_grey(void) {
    uint8_t *bytes = allocate(640 * 720);
    memset(bytes, 128, 640 * 720);
    for (size_t at = 0; at < 640 * 480; at++) bytes[at] = ((const uint8_t *)photo.planes[0])[3 * at + 1];
    BrownianFrame frame = {BROWNIAN_FORMAT_GREY, 640, 480, .planes = {bytes}, .full_range = true};
    BrownianDetections grey;
    OK(brownian_detect(detector, &frame, &grey));
    CHECK(grey.count > 0);
    for (frame.format = BROWNIAN_FORMAT_NV12; frame.format <= BROWNIAN_FORMAT_I420; frame.format++) {
        frame.planes[1] = frame.planes[2] = NULL;
        CHECK(has_the_people(&frame, &grey));
        frame.planes[1] = frame.planes[2] = bytes + 640 * 480;
        CHECK(has_the_people(&frame, &grey));
    }
    brownian_detections_free(&grey);
    release(bytes);
}

static void a_stream_keeps_its_order(void) {
    BrownianStream *stream;
    BrownianDetections found;
    BrownianFrame corner = photo;
    corner.width = corner.height = 1;
    OK(brownian_stream_new(detector, &stream));
    for (int i = 0; i < 5; i++) OK(brownian_stream_push(stream, i % 2 ? &corner : &photo));
    CHECK(brownian_stream_in_flight(stream) == 5);
    for (int i = 0; i < 5; i++) {
        OK(brownian_stream_pop(stream, &found));
        CHECK(i % 2 ? found.count == 0 : are_the_people(&found, &people));
        brownian_detections_free(&found);
    }
    REFUSED(brownian_stream_pop(stream, &found), "no frame");
    REFUSED(brownian_stream_push(stream, NULL), "`frame` is null");
    REFUSED(brownian_stream_push(NULL, &photo), "`stream` is null");
    REFUSED(brownian_stream_pop(NULL, &found), "`stream` is null");

    // The pixels are the caller's again as soon as the stream is freed.
    BrownianFrame noise = with_noise((BrownianFrame){BROWNIAN_FORMAT_NV12, 161, 131, .planes = {NULL}}, 0, false);
    for (int i = 0; i < 5; i++) OK(brownian_stream_push(stream, &noise));
    brownian_stream_free(stream);
    release((void *)noise.planes[0]);
}

static void grids_regions_and_distances_agree(void) {
    BrownianShape shape;
    OK(brownian_grid_shape(&photo, NULL, &shape));
    CHECK(shape.rows == 59 && shape.columns == 79 && shape.entries == 78);
    size_t len = 59 * 79 * 78;
    float *grid = floats(len), matrices[2 * 78], distances[2];
    REFUSED(brownian_describe(engine, &photo, NULL, grid, len - 1), "363558 floats");
    OK(brownian_describe(engine, &photo, NULL, grid, len));
    BrownianRegion regions[] = {{8 * 20, 8 * 30, 16, 16}, {100, 100, 300, 200}};
    OK(brownian_describe_regions(engine, &photo, NULL, regions, 2, matrices, 2 * 78));
    OK(brownian_distances(engine, BROWNIAN_METRIC_EUCLIDEAN, grid + (30 * 79 + 20) * 78, 1, matrices, 2, 78, distances, 2));
    CHECK(distances[0] < 1e-4 * distances[1]);
    regions[1].width = SIZE_MAX;
    REFUSED(brownian_describe_regions(engine, &photo, NULL, regions, 2, matrices, 2 * 78), "region 1");
    release(grid);

    const float identity[] = {1, 0, 1}, stretched[] = {expf(3), 0, expf(-4)};
    OK(brownian_distances(engine, BROWNIAN_METRIC_GEODESIC, identity, 1, stretched, 1, 3, distances, 1));
    CHECK(fabsf(distances[0] - 5) < 1e-4);
    REFUSED(brownian_distances(engine, 9, identity, 1, identity, 1, 3, distances, 1), "not a metric");
}

static void lists_may_be_empty_but_not_null_or_misaligned(void) {
    float *two = copy_of((float[]){1, 0, 1, 2, 1, 2}, 6 * sizeof *two), *out = floats(4);
    void *odd = (char *)out + 1;
    for (uint32_t metric = 0; metric <= BROWNIAN_METRIC_GEODESIC; metric++) {
        OK(brownian_distances(engine, metric, two, 2, two, 2, 3, out, 4));
        CHECK(out[0] == 0 && out[1] > 0 && out[2] > 0 && out[3] == 0);
        OK(brownian_distances(engine, metric, NULL, 0, two, 2, 3, NULL, 0));
        OK(brownian_distances(engine, metric, two, 2, NULL, 0, 3, NULL, 0));
        REFUSED(brownian_distances(engine, metric, two, 2, two, 2, 0, out, 4), "");
    }
    REFUSED(brownian_distances(engine, 0, two, 2, two, 2, 3, out, 3), "4 floats");
    REFUSED(brownian_distances(engine, 0, two, 2, two, 2, 3, NULL, 4), "`out` is null");
    REFUSED(brownian_distances(engine, 0, two, 1, two, 1, 3, odd, 1), "`out` is not aligned");
    REFUSED(brownian_distances(engine, 0, NULL, 2, two, 2, 3, out, 4), "`left` is null");
    REFUSED(brownian_distances(engine, 0, two, 2, odd, 1, 3, out, 4), "`right` is not aligned");
    REFUSED(brownian_distances(engine, 0, two, SIZE_MAX, two, 2, 3, out, 4), "`left` cannot hold");
    REFUSED(brownian_distances(NULL, 0, two, 2, two, 2, 3, out, 4), "`engine` is null");

    OK(brownian_describe_regions(engine, &photo, NULL, NULL, 0, NULL, 0));
    REFUSED(brownian_describe_regions(engine, &photo, NULL, NULL, 1, out, 4), "`regions` is null");
    REFUSED(brownian_describe_regions(engine, &photo, NULL, odd, 1, out, 4), "`regions` is not aligned");
    REFUSED(brownian_describe_regions(engine, &photo, NULL, &(BrownianRegion){0, 0, 1, 1}, 1, out, 4), "78 floats");
    REFUSED(brownian_describe(engine, &photo, NULL, NULL, SIZE_MAX), "`out` is null");
    REFUSED(brownian_describe(engine, NULL, NULL, out, 4), "`frame` is null");
    release(two), release(out);
}

static void strings_are_read_to_their_zero(void) {
    char *cut = copy_of("r,g\xc3", 5), *layers = copy_of("r,g", 4), *empty = copy_of("", 1);
    BrownianShape shape;
    BrownianEngine *other;
    BrownianDetector *none;
    BrownianFrame image;
    OK(brownian_grid_shape(&photo, &(BrownianDescribeOptions){.layers = layers}, &shape));
    CHECK(shape.entries == 3);
    REFUSED(brownian_grid_shape(&photo, &(BrownianDescribeOptions){.layers = empty}, &shape), "at least one layer");
    REFUSED(brownian_grid_shape(&photo, &(BrownianDescribeOptions){.layers = cut}, &shape), "`layers` is not UTF-8");
    REFUSED(brownian_engine_new(&(BrownianEngineOptions){.adapter = cut}, &other), "`adapter` is not UTF-8");
    REFUSED(brownian_detector_new(engine, &(BrownianDetectorOptions){.model = cut}, &none), "`model` is not UTF-8");
    REFUSED(brownian_image_open(cut, &image), "`path` is not UTF-8");
    REFUSED(brownian_image_open(NULL, &image), "`path` is null");
    release(cut), release(layers), release(empty);
}

static void own_layers_have_their_covariance(void) {
    float rows[2][5] = {{1, 2, 2, 4, NAN}, {3, 6, 6, 12, NAN}}, out[5];
    BrownianFrame frame = {BROWNIAN_FORMAT_LAYERS_F32, 2, 2, .planes = {rows}, .strides = {sizeof rows[0]}, .layers = 2};
    BrownianDescribeOptions options = {.descriptor = BROWNIAN_DESCRIPTOR_COVARIANCE, .patch = 2, .means = true};
    OK(brownian_describe(engine, &frame, &options, out, 5));
    const float wanted[] = {14 / 3.f, 28 / 3.f, 56 / 3.f, 3, 6};
    for (int i = 0; i < 5; i++) CHECK(fabsf(out[i] - wanted[i]) < 1e-4);
    REFUSED(brownian_describe(engine, &frame, NULL, out, 5), "16×16 pixels does not fit in an image of 2×2");
    frame.strides[0] = 18;
    REFUSED(brownian_describe(engine, &frame, &options, out, 5), "multiple of 4");
    frame.strides[0] = 0;
    REFUSED(brownian_describe(engine, &frame, &options, out, 5), "NaN at row 1, column 0");
    frame.planes[0] = (const char *)rows + 1;
    REFUSED(brownian_describe(engine, &frame, &options, out, 5), "aligned to 4");
}

static void bad_arguments_are_statuses(void) {
    const struct {
        BrownianFrame frame;
        const char *words;
    } frames[] = {
        {{BROWNIAN_FORMAT_RGB, 640, 480, .planes = {NULL}}, "`planes[0]` is null"},
        {{BROWNIAN_FORMAT_I420, 1, 1, .planes = {".", "."}}, "`planes[2]` is null"},
        {{BROWNIAN_FORMAT_LAYERS_U8, 1, 1, .planes = {"."}, .layers = 1}, "takes a picture"},
        {{BROWNIAN_FORMAT_RGB, 640, 480, .planes = {"."}, .strides = {640}}, "at least 1920"},
        {{BROWNIAN_FORMAT_RGB, 640, 480, .planes = {"."}, .strides = {-1920}}, "top down"},
        {{BROWNIAN_FORMAT_NV12, 640, 480, .planes = {"."}, .strides = {PTRDIFF_MAX}}, "fits no memory"},
        {{BROWNIAN_FORMAT_RGB, 60000, 60000, .planes = {"."}}, "limit"},
        {{BROWNIAN_FORMAT_RGB, 0, 480, .planes = {"."}}, "empty"},
        {{77, 640, 480, .planes = {"."}}, "77 is not a pixel format"},
    };
    BrownianDetections found;
    for (size_t i = 0; i < sizeof frames / sizeof *frames; i++) {
        REFUSED(brownian_detect(detector, &frames[i].frame, &found), frames[i].words);
        CHECK(found.items == NULL && found.count == 0);
    }
    REFUSED(brownian_detect(NULL, &photo, &found), "`detector` is null");
    REFUSED(brownian_detect(detector, NULL, &found), "`frame` is null");
    REFUSED(brownian_detect(detector, &photo, NULL), "`out` is null");

    BrownianEngine *other;
    BrownianDetector *none;
    BrownianFrame image;
    REFUSED(brownian_engine_new(&(BrownianEngineOptions){.backend = 9}, &other), "not a backend");
    REFUSED(brownian_detector_new(engine, &(BrownianDetectorOptions){.min_height = -1}, &none), "least height");
    FAILS(brownian_detector_new(engine, &(BrownianDetectorOptions){.model = "LICENSE"}, &none), BROWNIAN_BAD_FILE, "LICENSE");
    FAILS(brownian_image_open("missing.png", &image), BROWNIAN_IO, "missing.png");
    CHECK(other == NULL && none == NULL);
    brownian_engine_free(other);
    brownian_detector_free(none);
    brownian_image_free(&image);
    brownian_image_free(NULL), brownian_detections_free(NULL), brownian_stream_free(NULL);
}

// Returns the bytes that malloc has handed out, or 0 where that is unknown. AddressSanitizer checks sizes itself.
static size_t get_allocated_bytes(void) {
#if defined(__GLIBC__) && !defined(SANITIZED)
    struct mallinfo2 usage = mallinfo2();
    return usage.uordblks + usage.hblkhd;
#else
    return 0;
#endif
}

static void image_free_narrowed_frame_frees_allocation(void) {
    const BrownianRegion regions[] = {{0, 0, 100, 50}, {33, 20, 100, 50}, {0, 480, 0, 0}};
    size_t bytes_before = get_allocated_bytes();
    for (size_t i = 0; i < 3; i++) {
        BrownianFrame image;
        OK(brownian_image_open("samples/street.png", &image));
        image.planes[0] = (const uint8_t *)image.planes[0] + 3 * (640 * regions[i].y + regions[i].x);
        image.width = regions[i].width;
        image.height = regions[i].height;
        image.strides[0] *= 2;
        brownian_image_free(&image);
        CHECK(image.planes[0] == NULL);
    }
    CHECK(get_allocated_bytes() < bytes_before + 640 * 480);
}

static void image_free_caller_pixels_ignores_them(void) {
    uint8_t pixels[3] = {0};
    BrownianFrame frame = {BROWNIAN_FORMAT_RGB, 1, 1, .planes = {pixels}};
    brownian_image_free(&frame);
    CHECK(frame.planes[0] == NULL && has_the_people(&photo, &people));
}

static void detections_free_narrowed_list_zeroes_it(void) {
    for (size_t consumed_count = 1; consumed_count <= people.count; consumed_count++) {
        BrownianDetections detections;
        OK(brownian_detect(detector, &photo, &detections));
        detections.items += consumed_count;
        detections.count -= consumed_count;
        brownian_detections_free(&detections);
        CHECK(detections.items == NULL);
    }
}

// Creates a file from a mkstemp template, with a text header and then `byte_count` bytes, or zeros if `bytes` is null.
static void write_temporary_file(char *path, const char *header, const void *bytes, size_t byte_count) {
    int descriptor = mkstemp(path);
    CHECK(descriptor >= 0 && dprintf(descriptor, "%s", header) > 0);
    CHECK(!bytes || write(descriptor, bytes, byte_count) == (ssize_t)byte_count);
    CHECK(!ftruncate(descriptor, (off_t)(strlen(header) + byte_count)) && !close(descriptor));
}

static void image_open_with_range_maps_bounds_to_0_and_255(void) {
    char path[] = "/tmp/brownian-XXXXXX";
    const uint8_t big_endian_samples[] = {0x10, 0x00, 0x10, 0x33, 0x10, 0xff};
    write_temporary_file(path, "P5 3 1 65535\n", big_endian_samples, sizeof big_endian_samples);
    BrownianFrame image;
    REFUSED(brownian_image_open_with_range(path, 7, 7, &image), "7");
    OK(brownian_image_open_with_range(path, 0x1000, 0x10ff, &image));
    const uint8_t *pixels = image.planes[0];
    CHECK(pixels[0] == 0 && pixels[3] == 0x33 && pixels[6] == 255);
    brownian_image_free(&image);
    unlink(path);
}

static void image_open_without_memory_returns_too_large(void) {
#if defined(__linux__) && !defined(SANITIZED)
    char path[] = "/tmp/brownian-XXXXXX";
    write_temporary_file(path, "P5 12000 12000 255\n", NULL, 12000 * 12000);
    if (fork() == 0) {
        size_t page_count;
        FILE *usage = fopen("/proc/self/statm", "r");
        CHECK(usage && fscanf(usage, "%zu", &page_count) == 1);
        // The file fits, and its 432 MB of RGB do not.
        rlim_t limit = page_count * (size_t)sysconf(_SC_PAGESIZE) + (400 << 20);
        CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}));
        BrownianFrame image;
        FAILS(brownian_image_open(path, &image), BROWNIAN_TOO_LARGE, "out of memory");
        _exit(0);
    }
    int status;
    CHECK(wait(&status) > 0 && !unlink(path) && status == 0);
#endif
}

static void count_warning(uint32_t level, const char *message, void *warning_count) {
    *(int *)warning_count += level == BROWNIAN_LOG_WARNING && strstr(message, "animated.png");
}

static void log_callback_animated_image_receives_warning_until_unset(void) {
    int warning_count = 0;
    const BrownianLogCallback callbacks[] = {count_warning, NULL};
    for (size_t i = 0; i < 2; i++) {
        BrownianFrame image;
        OK(brownian_set_log_callback(callbacks[i], &warning_count));
        OK(brownian_image_open("tests/data/pictures/animated.png", &image));
        brownian_image_free(&image);
        CHECK(warning_count == 1);
    }
}

// The lines in docs/embedding.md.
static void the_manuals_example_finds_nobody_in_the_dark(void) {
    void *pixels = memset(allocate(2048 * 480), 0, 2048 * 480);

    BrownianEngine *engine = NULL;
    BrownianDetector *detector = NULL;
    BrownianDetections people = {0};
    BrownianFrame frame = {BROWNIAN_FORMAT_BGR, 640, 480, .planes = {pixels}, .strides = {2048}};

    if (brownian_engine_new(NULL, &engine) || brownian_detector_new(engine, NULL, &detector) ||
        brownian_detect(detector, &frame, &people))
        fprintf(stderr, "%s\n", brownian_last_error());

    CHECK(people.items && people.count == 0);
    brownian_detections_free(&people), brownian_detector_free(detector), brownian_engine_free(engine);
    release(pixels);
}

static void make_a_mistake(const char *mistake) {
    size_t bytes = 17 * 17 * 3 - !strcmp(mistake, "short-frame");
    size_t room = 78 * sizeof(float) - !strcmp(mistake, "short-out");
    void *pixels = memset(allocate(bytes), 1, bytes), *out = allocate(room);
    BrownianFrame frame = {BROWNIAN_FORMAT_RGB, 17, 17, .planes = {pixels}};
    OK(brownian_describe(engine, &frame, &(BrownianDescribeOptions){.patch = 17}, out, 78));
    release(pixels), release(out);
    // Stale copies of a pointer can hide one leak, but not many.
    for (int i = 0; i < 9 && !strcmp(mistake, "leak"); i++) OK(brownian_detector_new(engine, NULL, &detector));
}

static void a_forked_child_detects(void) {
    int status;
    if (fork() == 0) {
        alarm(60);
        _exit(!has_the_people(&photo, &people));
    }
    CHECK(wait(&status) > 0 && status == 0);
}

// By then the thread's locals are gone.
static void an_exit_handler_detects_after_the_engine_is_freed(void) {
    CHECK(has_the_people(&photo, &people));
    brownian_detector_free(detector);
    brownian_detections_free(&people);
    brownian_image_free(&photo);
    printf("the C interface of %s passes\n", brownian_version());
}

int main(int argc, char **argv) {
    OK(brownian_engine_new(&(BrownianEngineOptions){.backend = BROWNIAN_BACKEND_CPU, .threads = 2}, &engine));
    if (argc > 1) return make_a_mistake(argv[1]), 0;
    OK(brownian_detector_new(engine, NULL, &detector));
    OK(brownian_image_open("samples/street.png", &photo));
    OK(brownian_detect(detector, &photo, &people));
    CHECK(people.count == 3);

    every_format_is_read_within_its_rows_at_any_size();
    packed_frames_are_their_picture();
    colourless_yuv_is_its_grey();
    a_stream_keeps_its_order();
    grids_regions_and_distances_agree();
    lists_may_be_empty_but_not_null_or_misaligned();
    strings_are_read_to_their_zero();
    own_layers_have_their_covariance();
    bad_arguments_are_statuses();
    image_free_narrowed_frame_frees_allocation();
    image_free_caller_pixels_ignores_them();
    detections_free_narrowed_list_zeroes_it();
    image_open_with_range_maps_bounds_to_0_and_255();
    image_open_without_memory_returns_too_large();
    log_callback_animated_image_receives_warning_until_unset();
    a_forked_child_detects();
    the_manuals_example_finds_nobody_in_the_dark();

    brownian_engine_free(engine);
    CHECK(atexit(an_exit_handler_detects_after_the_engine_is_freed) == 0);
}
