/* Drives a scalar and a vector detector through the same random and extreme frames, and fails where they differ.
 * Prints a digest of everything that they found, which must be the same on every processor. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api.h"

static uint64_t seed = 1, digest;

static int below(int limit) {
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (int)((seed >> 33) % limit);
}

static float between(float low, float high) { return low + (high - low) * below(10001) / 10000; }

static void same(const void *a, const void *b, size_t size, const char *what) {
    if (memcmp(a, b, size)) printf("%s differ\n", what), exit(1);
    for (size_t i = 0; i < size; i++) digest = (digest ^ ((const uint8_t *)a)[i]) * 1099511628211u;
}

static void fill(uint16_t *frame, const DsCamera *camera, int kind) {
    int level = below(5000), extreme = (int[]){0, 1, 65535, level}[below(4)], pixels = camera->width * camera->height;
    for (int i = 0; i < pixels; i++)
        frame[i] = kind == 0   ? extreme
                   : kind == 1 ? below(65536)
                   : kind == 2 ? level + below(90)
                   : below(30) ? 4000 + below(20)
                               : 0;
    for (int ball = kind > 2 ? below(40) : 0; ball; ball--) {
        int u0 = below(camera->width), v0 = below(camera->height), depth = 400 + below(3500);
        int radius = 1 + (int)(between(60, 300) * camera->fx / depth);
        for (int v = v0 < radius ? 0 : v0 - radius; v < v0 + radius && v < camera->height; v++)
            for (int u = u0 < radius ? 0 : u0 - radius; u < u0 + radius && u < camera->width; u++) {
                float off = (float)((u - u0) * (u - u0) + (v - v0) * (v - v0)) / radius / radius;
                if (off < 1) frame[v * camera->width + u] = depth + (int)(100 * off);
            }
    }
}

static void random_rotation(float *rotation) {
    float slope = between(0, 1), sin_tilt = 2 * slope / (1 + slope * slope),
          cos_tilt = sqrtf(fabsf(1 - sin_tilt * sin_tilt));
    float half = between(-3, 3), sin = 2 * half / (1 + half * half), cos = (1 - half * half) / (1 + half * half);
    float rows[9] = {cos,      -sin, 0, -sin_tilt * sin, -sin_tilt * cos, cos_tilt, -cos_tilt * sin, -cos_tilt * cos,
                     -sin_tilt};
    memcpy(rotation, rows, sizeof rows);
}

static int run_one_camera(DsKernelSet vector, bool large) {
    DsCamera camera = {
        .width = large ? 1280 : 16 + below(700), .height = large ? 720 : 16 + below(300), .depth_unit_m = 0.001f};
    camera.fx = camera.fy = between(camera.width / 10.0f, camera.width * 2.0f);
    camera.cx = between(0, camera.width), camera.cy = between(0, camera.height);
    if (!below(4)) camera.depth_unit_m = between(0.00005f, 0.002f);
    DsDetector *pair[2] = {ds_detector_new(&camera, DS_SCALAR), ds_detector_new(&camera, vector)};
    uint16_t *frame = malloc(sizeof *frame * camera.width * camera.height);
    float rotation[9], height_m = below(8) ? between(2, 3.5f) : between(0.3f, 10);
    random_rotation(rotation);
    int found = 0;
    DsStairs stairs = {0.6f, 0.8f, between(0.3f, 0.9f), between(-1, 1), between(-4, 0), between(0, 4), -1, 1};
    bool has_stairs = !below(4);
    for (int i = 0; i < 2; i++) ds_set_pose(pair[i], rotation, height_m, has_stairs ? &stairs : NULL);
    for (int number = 0; number < 12; number++) {
        if (!number || below(3)) fill(frame, &camera, below(7));
        float elapsed_s = between(0, 1);
        DsTop held[2] = {{.x = between(-2, 2), .y = between(0, 3), .z = between(1, 2)}, {.z = height_m}};
        DsTop tops[2][DS_MAX_TOPS];
        DsPlane planes[2];
        DsMatch matches[2];
        DsView views[2];
        DsMover movers[2][DS_MAX_MOVERS] = {0};
        float landmarks[3 * DS_MAX_LANDMARKS];
        int counts[2], holds = below(3);
        for (int i = 0; i < 2; i++) {
            planes[i] = (DsPlane){.down = {-rotation[6], -rotation[7], -rotation[8]}, .height_m = height_m};
            ds_sample(pair[i], frame);
            counts[i] = ds_find_tops(pair[i], tops[i]);
            ds_fit_plane(pair[i], planes + i, 0.2f);
            views[i] = ds_look_over(pair[i]);
            for (int look = 0; look < 3; look++) ds_find_movers(pair[i], movers[i]);
            matches[i] = ds_match_landmarks(pair[i], landmarks, ds_find_landmarks(pair[i], landmarks), 0, 0.02f);
            ds_learn_background(pair[i], elapsed_s, held, holds);
        }
        const DsGrid *a = ds_grid(pair[0]), *b = ds_grid(pair[1]);
        same(a->samples, b->samples, sizeof *frame * a->stride * a->camera.height, "samples");
        same(a->limit, b->limit, sizeof *frame * a->stride * a->camera.height, "limits");
        same(counts, counts + 1, sizeof *counts, "counts");
        same(planes, planes + 1, sizeof *planes, "planes");
        same(views, views + 1, sizeof *views, "views");
        same(movers[0], movers[1], sizeof *movers, "movers");
        same(matches, matches + 1, sizeof *matches, "landmarks");
        for (int i = 0; i < counts[0]; i++) {
            const DsTop *top = tops[0] + i;
            same(top, tops[1] + i, offsetof(DsTop, cut) + 1, "tops");
            if (!isfinite(top->u + top->v + top->x + top->y + top->z + top->score + top->body))
                puts("not a number"), exit(1);
        }
        found += counts[0];
    }
    free(frame), ds_detector_free(pair[0]), ds_detector_free(pair[1]);
    return found;
}

int main(int count, char **arguments) {
    DsKernelSet vector = ds_kernels_available(DS_NEON) ? DS_NEON : ds_kernels_available(DS_AVX2) ? DS_AVX2 : DS_SCALAR;
    int found = 0;
    for (int round = count > 1 ? atoi(arguments[1]) : 20; round; round--)
        found += run_one_camera(vector, round % 20 == 1);
    printf("%s %d %016llx\n", (const char *[]){"scalar", "avx2", "neon"}[vector], found, (unsigned long long)digest);
}
