/* Drives cext/fusion with random grids and pictures, for the sanitizers. Prints how many people it found. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "api.h"

static int between(int low, int high) { return low + rand() % (high - low + 1); }

static void *noise(size_t size) {
    unsigned char *bytes = malloc(size);
    for (size_t i = 0; i < size; i++) bytes[i] = rand();
    return bytes;
}

static void add_random_grid(fusion_field *field) {
    int reach = rand() % 2 ? 128 : 30, count = between(0, 48);
    fusion_window window = {between(-reach, reach - 1), between(-reach, reach - 1), between(0, 96), between(0, 96)};
    int8_t *cells = noise(window.columns * window.rows);
    fusion_top *tops = noise(count * sizeof *tops);
    float angle = between(0, 628) / 100.f, c = cosf(angle), s = sinf(angle);
    if (rand() % 2) {
        static float model[FUSION_MODEL_HEIGHTS * FUSION_MODEL_RADII * FUSION_STATURES];
        for (size_t i = 0; i < sizeof model / sizeof *model; i++) model[i] = 100;
        int width = between(2, 200), height = between(2, 200), stride = width + between(0, 16);
        float focal = between(width / 10 + 1, width * 10), unit_m = between(1, 1000) * 0.00005f / between(1, 50);
        fusion_camera camera = {stride, width, height, focal, focal, between(0, width), between(0, height), unit_m,
                                between(3, 100) / 10.f, 4.5f, {1, 0, 0, 0, -s, c, 0, -c, -s}};
        uint16_t *samples = noise(2 * stride * height), *limit = noise(2 * stride * height);
        float *scratch = noise(sizeof(float) * FUSION_STATURES * window.columns * window.rows);
        fusion_evidence(&camera, samples, limit, (float[]){1.1f, 1.4f, 1.65f, 1.85f}, model, tops, count, window,
                        scratch, cells);
        free(samples), free(limit), free(scratch);
    }
    for (int i = 0; i < count && reach < 128; i++) tops[i].x_mm /= 32, tops[i].y_mm /= 32; /* a crush */
    fusion_place place = {between(-2, 2), between(-2, 2), c, s, between(0, 1)};
    int corners = between(0, 8);
    fusion_corner *footprint = noise(corners * sizeof *footprint);
    fusion_add_tops(field, &place, between(-2, 2) / 10.f, tops, count);
    fusion_add_cells(field, &place, window, cells, footprint, corners);
    free(cells), free(tops), free(footprint);
}

int main(void) {
    int found = 0;
    for (int round = 0; round < 60; round++) {
        fusion_field *field = fusion_new(between(1, 400), 1, round % 2);
        for (int tick = 0; tick < 6; tick++) {
            DsTop people[20];
            float map[3 * 20];
            fusion_begin(field, between(0, 12) / 10.f);
            for (int grids = between(0, 4); grids; grids--) add_random_grid(field);
            found += fusion_infer(field, people, 20);
            fusion_map(field, map, 20);
        }
        fusion_free(field);
    }
    printf("%d\n", found);
}
