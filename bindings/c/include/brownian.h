// Brownian: second-order image descriptors and sliding-window detection.
// This file is generated from the crate `brownian-c`.
//
// - A call that can fail returns a status, and `brownian_last_error` then says why.
// - A pointer is null, or valid for what its call says. A null that is not allowed is an error status.
// - Strings are UTF-8 and end in a zero byte.
// - Start each struct from zeros, which are the defaults: every field is read.
// - `out` need not be initialised. It must not overlap an input, and is the call's alone until it returns.
// - Any number of threads may share an engine or a detector, but not while it is freed. A stream
//   takes one thread at a time.
// - Each `_free` takes null, and objects may be freed in any order.

#ifndef BROWNIAN_H
#define BROWNIAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The double-centred L1 distances between layers, squared and divided by their mean.
#define BROWNIAN_DESCRIPTOR_BROWNIAN 0

// The sample covariance of the layers.
#define BROWNIAN_DESCRIPTOR_COVARIANCE 1

// Pearson's correlation of the layers.
#define BROWNIAN_DESCRIPTOR_CORRELATION 2

// The Frobenius norm of the difference.
#define BROWNIAN_METRIC_EUCLIDEAN 0

// The same between the matrices' logarithms.
#define BROWNIAN_METRIC_LOG_EUCLIDEAN 1

// The affine-invariant distance.
#define BROWNIAN_METRIC_GEODESIC 2

// The backend that proves faster, and never a software adapter.
#define BROWNIAN_BACKEND_AUTO 0

// WGSL on any adapter. It fails if there is none.
#define BROWNIAN_BACKEND_GPU 1

// Threads and SIMD.
#define BROWNIAN_BACKEND_CPU 2

// Plain loops that define the results, and are slow.
#define BROWNIAN_BACKEND_REFERENCE 3

// Red, green and blue bytes.
#define BROWNIAN_FORMAT_RGB 0

// Blue, green and red, as OpenCV has them.
#define BROWNIAN_FORMAT_BGR 1

// Red, green, blue and a byte that is ignored.
#define BROWNIAN_FORMAT_RGBA 2

// Blue, green, red and a byte that is ignored.
#define BROWNIAN_FORMAT_BGRA 3

// One byte for each pixel.
#define BROWNIAN_FORMAT_GREY 4

// A plane of luma, and one of U and V in turn.
#define BROWNIAN_FORMAT_NV12 5

// A plane of luma, one of U and one of V.
#define BROWNIAN_FORMAT_I420 6

// Your own layers, interleaved, as `uint8_t`. They can be described, but not scanned.
#define BROWNIAN_FORMAT_LAYERS_U8 7

// The same as `uint16_t`.
#define BROWNIAN_FORMAT_LAYERS_U16 8

// The same as `float`.
#define BROWNIAN_FORMAT_LAYERS_F32 9

// The level of a failure that no status reports.
#define BROWNIAN_LOG_ERROR 1

// The level of a problem that a call worked around, such as a faulty GPU under the automatic backend.
#define BROWNIAN_LOG_WARNING 2

// The level of a decision that the library made, which needs no action.
#define BROWNIAN_LOG_INFO 3

// How a call ended.
typedef enum BrownianStatus {
  // It did its work.
  BROWNIAN_OK = 0,
  // An argument is null, is out of range, or does not suit the input.
  BROWNIAN_INVALID = 1,
  // The operating system could not read a file.
  BROWNIAN_IO = 2,
  // A file does not hold what it should.
  BROWNIAN_BAD_FILE = 3,
  // Out of memory: a result or a working buffer cannot be allocated, or exceeds the size limit.
  BROWNIAN_TOO_LARGE = 4,
  // The GPU backend was asked for, and no adapter fits.
  BROWNIAN_NO_ADAPTER = 5,
  // The GPU refused a job, ran out of memory or was lost.
  BROWNIAN_GPU_FAILED = 6,
  // A fault in the library itself.
  BROWNIAN_INTERNAL = 7,
} BrownianStatus;

// A model, and how to scan for its objects.
typedef struct BrownianDetector BrownianDetector;

// Threads, a device and their working memory. Keep one for many frames.
typedef struct BrownianEngine BrownianEngine;

// Frames in flight through a detector.
typedef struct BrownianStream BrownianStream;

// Borrowed pixels, from the top row down. During a call, nobody may write to a plane from its first
// pixel to its last, not even between its rows. The last row needs no padding.
typedef struct BrownianFrame {
  // A `BROWNIAN_FORMAT_` constant.
  uint32_t format;
  // The pixels across.
  size_t width;
  // The pixels down.
  size_t height;
  // Each plane's first row. If the second is null, chroma follows the luma in one buffer, with
  // the luma's stride for NV12 and half of it for I420. Chroma's sizes are rounded up.
  const void *planes[3];
  // The bytes from one row of each plane to the next. 0 is for rows with no padding.
  ptrdiff_t strides[3];
  // For your own layers, how many there are.
  size_t layers;
  // Whether YUV samples span 0 to 255, and not 16 to 235.
  bool full_range;
  // Whether YUV colours are BT.709's, and not BT.601's.
  bool bt709;
} BrownianFrame;

// What to make of a frame. A matrix of n layers is its upper triangle, row by row: n(n + 1)/2 floats.
typedef struct BrownianDescribeOptions {
  // A `BROWNIAN_DESCRIPTOR_` constant.
  uint32_t descriptor;
  // A picture's layers: a preset, or a list such as "x,y,r,g,b". Null is the standard twelve.
  const char *layers;
  // The side of a grid's patches. 0 is 16.
  size_t patch;
  // The pixels from one patch to the next. 0 is 8.
  size_t stride;
  // Whether each layer's mean follows the matrix, as n more floats.
  bool means;
} BrownianDescribeOptions;

// The shape of a grid, whose floats lie row by row.
typedef struct BrownianShape {
  // The patches down.
  size_t rows;
  // The patches across.
  size_t columns;
  // The floats of each.
  size_t entries;
} BrownianShape;

// A rectangle of whole pixels.
typedef struct BrownianRegion {
  // The first column.
  size_t x;
  // The first row.
  size_t y;
  // The columns.
  size_t width;
  // The rows.
  size_t height;
} BrownianRegion;

// How to make a detector.
typedef struct BrownianDetectorOptions {
  // A model's file, or "people-linear". Null is the built-in people model.
  const char *model;
  // The least score of a box. 0 gives few false ones.
  float threshold;
  // The least height of an object, in pixels. 0 is the model's own.
  double min_height;
  // About the greatest. 0 is the whole image.
  double max_height;
} BrownianDetectorOptions;

// An object that was found. Pixels count from 0 at the top left.
typedef struct BrownianDetection {
  // The left edge.
  float x;
  // The top edge.
  float y;
  // The extent to the right.
  float width;
  // The extent downwards.
  float height;
  // Higher is surer.
  float score;
} BrownianDetection;

// A frame's objects, which `brownian_detections_free` frees.
typedef struct BrownianDetections {
  // By falling score.
  struct BrownianDetection *items;
  // How many there are.
  size_t count;
} BrownianDetections;

// How to make an engine.
typedef struct BrownianEngineOptions {
  // A `BROWNIAN_BACKEND_` constant.
  uint32_t backend;
  // The most threads that compute. 0 is one for each core.
  size_t threads;
  // A part of the name of the GPU to take, or null.
  const char *adapter;
} BrownianEngineOptions;

// Receives a `BROWNIAN_LOG_` level, a message that is valid during the call, and the registered `user_data`.
typedef void (*BrownianLogCallback)(uint32_t level, const char *message, void *user_data);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The shape that `brownian_describe` writes. `options` may be null, here and below.
enum BrownianStatus brownian_grid_shape(const struct BrownianFrame *frame,
                                        const struct BrownianDescribeOptions *options,
                                        struct BrownianShape *out);

// Writes the matrix of every patch of a grid to `out`, which has room for `capacity` floats.
enum BrownianStatus brownian_describe(const struct BrownianEngine *engine,
                                      const struct BrownianFrame *frame,
                                      const struct BrownianDescribeOptions *options,
                                      float *out,
                                      size_t capacity);

// Writes the matrix of each of `count` regions to `out`, which has room for `capacity` floats.
enum BrownianStatus brownian_describe_regions(const struct BrownianEngine *engine,
                                              const struct BrownianFrame *frame,
                                              const struct BrownianDescribeOptions *options,
                                              const struct BrownianRegion *regions,
                                              size_t count,
                                              float *out,
                                              size_t capacity);

// Writes the distance from each left matrix to each right one, row by row, to `out`, which has room
// for `capacity` floats. A matrix has `entries` floats. `metric` is a `BROWNIAN_METRIC_` constant.
enum BrownianStatus brownian_distances(const struct BrownianEngine *engine,
                                       uint32_t metric,
                                       const float *left,
                                       size_t left_count,
                                       const float *right,
                                       size_t right_count,
                                       size_t entries,
                                       float *out,
                                       size_t capacity);

// Makes a detector. With null `options`, it finds people.
enum BrownianStatus brownian_detector_new(const struct BrownianEngine *engine,
                                          const struct BrownianDetectorOptions *options,
                                          struct BrownianDetector **out);

// Frees a detector. Its streams go on working.
void brownian_detector_free(struct BrownianDetector *detector);

// Finds the objects in a frame.
enum BrownianStatus brownian_detect(const struct BrownianDetector *detector,
                                    const struct BrownianFrame *frame,
                                    struct BrownianDetections *out);

// Frees all the items of a list of detections, and fills the list with zeros.
//
// The list may have been narrowed: `count` may differ, and `items` may have advanced up to its end.
void brownian_detections_free(struct BrownianDetections *detections);

// Makes a stream, which works on frames while you get the next ones.
enum BrownianStatus brownian_stream_new(const struct BrownianDetector *detector,
                                        struct BrownianStream **out);

// Starts on a frame, and returns at once. Its pixels must stay as they are until its result has
// been popped, or the stream has been freed. A frame that is refused here has no result.
enum BrownianStatus brownian_stream_push(struct BrownianStream *stream,
                                         const struct BrownianFrame *frame);

// Waits for the oldest frame's result.
enum BrownianStatus brownian_stream_pop(struct BrownianStream *stream,
                                        struct BrownianDetections *out);

// The frames whose results have not been popped.
size_t brownian_stream_in_flight(const struct BrownianStream *stream);

// Frees a stream, once the frames that have been started are done.
void brownian_stream_free(struct BrownianStream *stream);

// Makes an engine. `options` may be null.
enum BrownianStatus brownian_engine_new(const struct BrownianEngineOptions *options,
                                        struct BrownianEngine **out);

// Frees an engine. Its detectors go on working.
void brownian_engine_free(struct BrownianEngine *engine);

// Reads an image file as it is displayed, into an RGB frame that `brownian_image_free` frees.
//
// Samples of more than 8 bits are scaled by the range that the file declares, or else by the one that they use.
enum BrownianStatus brownian_image_open(const char *path,
                                        struct BrownianFrame *out);

// Reads an image file into an RGB frame that `brownian_image_free` frees, with an explicit sample range.
//
// In a 16-bit or float image, `min_sample` becomes 0 and `max_sample` becomes 255. An 8-bit image is unchanged.
enum BrownianStatus brownian_image_open_with_range(const char *path,
                                                   double min_sample,
                                                   double max_sample,
                                                   struct BrownianFrame *out);

// Frees all the pixels of an opened image, and fills the frame with zeros.
//
// The frame may have been narrowed: any field may differ, provided that `planes[0]` still points into the pixels.
void brownian_image_free(struct BrownianFrame *image);

// Sets the process's receiver of log messages. A null `callback`, the default, discards them.
//
// Any thread may run `callback`, several at once, and it must not call this library. Once this
// function returns, the previous callback has finished and its `user_data` may be freed.
enum BrownianStatus brownian_set_log_callback(BrownianLogCallback callback, void *user_data);

// Why this thread's last failed call failed. It is never null, and holds until the next one fails.
const char *brownian_last_error(void);

// The library's version, such as "0.1.0".
const char *brownian_version(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* BROWNIAN_H */
