// Prints the people in a photo.
#include <stdio.h>

#include "brownian.h"

int main(int argc, char **argv) {
    BrownianEngine *engine = NULL;
    BrownianDetector *detector = NULL;
    BrownianFrame photo = {0};
    BrownianDetections people = {0};

    bool failed = brownian_engine_new(NULL, &engine) || brownian_detector_new(engine, NULL, &detector) ||
                  brownian_image_open(argc > 1 ? argv[1] : "samples/street.png", &photo) ||
                  brownian_detect(detector, &photo, &people);
    if (failed) fprintf(stderr, "error: %s\n", brownian_last_error());
    for (size_t i = 0; i < people.count; i++) {
        BrownianDetection person = people.items[i];
        printf("%g %g %g %g %.3f\n", person.x, person.y, person.width, person.height, person.score);
    }

    brownian_detections_free(&people);
    brownian_image_free(&photo);
    brownian_detector_free(detector);
    brownian_engine_free(engine);
    return failed;
}
