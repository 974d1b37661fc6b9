/* Whatever differs from the usual picture, in patches of a person's size. It owes nothing to the background, the tops
 * or the verdict, so it also finds what they miss: a hole in the picture, or a reading behind the background. */
#include <stdlib.h>
#include <string.h>

#include "detector.h"

#define CHANGED_M 0.2f     /* more than noise... */
#define NOISE_SHIFT 5      /* ...with a 32nd of the depth */
#define JOINED_M 0.4f      /* neighbours that differ by more in depth are two things */
#define HOLE_HEIGHT_M 1.2f /* a hole has no depth, so it is taken for a chest */
#define FARTHEST_M 8.0f
#define LEAST_AREA_M2 0.07f
#define PLAIN_BODY 0.5f /* the least verdict on a head that is plainly seen */

/* Each spot keeps the reading that it has had most of the time, by a majority vote. These are in looks. */
enum { MOST_VOTES = 30, TRUSTED_VOTES = 5, FEWEST_SPOTS = 4 };

enum { UNCHANGED, CHANGED, TAKEN_UP };

static int row_of(const DsDetector *detector, int spot) {
    return (2 * (spot / SPOT_COLUMNS) + 1) * detector->grid.camera.height / (2 * SPOT_ROWS);
}

static int column_of(const DsDetector *detector, int spot) {
    return (2 * (spot % SPOT_COLUMNS) + 1) * detector->grid.camera.width / (2 * SPOT_COLUMNS);
}

/* Takes the readings, and marks those that differ from a usual one which can be trusted. */
static void vote(DsDetector *detector) {
    Spots *spots = &detector->spots;
    int columns[SPOT_COLUMNS];
    for (int j = 0; j < SPOT_COLUMNS; j++) columns[j] = column_of(detector, j);
    for (int first = 0; first < SPOTS; first += SPOT_COLUMNS) {
        const uint16_t *samples = detector->grid.samples + row_of(detector, first) * detector->grid.stride;
#pragma GCC unroll 8
        for (int j = 0; j < SPOT_COLUMNS; j++) spots->now[first + j] = samples[columns[j]];
    }
    uint16_t changed = to_units(detector, CHANGED_M);
    for (int i = 0; i < SPOTS; i++) { /* without branches, so that the compiler vectorises it */
        uint16_t now = spots->now[i], usual = spots->usual[i];
        uint16_t apart = (now > usual ? now : usual) - (now > usual ? usual : now);
        uint16_t noise = changed + (usual >> NOISE_SHIFT);
        uint8_t votes = spots->votes[i], differs = (apart > noise) & (votes > 0);
        spots->marks[i] = differs & (votes >= TRUSTED_VOTES);
        spots->usual[i] = votes ? usual : now;
        spots->votes[i] = votes - differs + (!differs & (votes < MOST_VOTES));
    }
}

/* People whose heads are plainly seen need no second look, and would take most of the time. */
static void unmark_people(DsDetector *detector) {
    const DsCamera *camera = &detector->grid.camera;
    Spots *spots = &detector->spots;
    for (const Known *it = detector->known; it < detector->known + detector->known_count; it++) {
        if (it->top.score < HEAD_SCORE || it->verdict.body < PLAIN_BODY) continue;
        Box box = box_round(detector, &(DsTop){.x = it->top.x, .y = it->top.y, .z = stature_of(detector, &it->top)});
        int16_t left = (int16_t)(box.left * SPOT_COLUMNS / camera->width);
        int16_t right = (int16_t)(box.right * SPOT_COLUMNS / camera->width);
        int top = box.top * SPOT_ROWS / camera->height, bottom = box.bottom * SPOT_ROWS / camera->height;
        for (int first = top * SPOT_COLUMNS; first < bottom * SPOT_COLUMNS; first += SPOT_COLUMNS)
            for (int16_t column = 0; column < (int16_t)SPOT_COLUMNS; column++) { /* whole rows, which are vectorised */
                uint16_t now = spots->now[first + column];
                bool is_theirs = (column >= left) & (column < right) & ((now == 0) | (now >= box.front));
                spots->marks[first + column] = is_theirs ? TAKEN_UP : spots->marks[first + column];
            }
    }
}

/* Where a changed spot shows something, and at what depth in w. That is 0 if no body could be there. */
static Vector place_of(const DsDetector *detector, int spot, int row, int column) {
    Vector ray = row_ray(detector, row) + detector->column_rays[column];
    float depth = detector->spots.now[spot];
    if (!depth) {
        depth = (HOLE_HEIGHT_M - detector->height_m) / smaller(ray[2], -1e-9f);
        if (depth > detector->spots.usual[spot]) return (Vector){0};
    }
    Vector point = (Vector){0, 0, detector->height_m} + ray * depth;
    point[2] -= ground_at(detector, point[0], point[1]);
    point[3] = depth * detector->grid.camera.depth_unit_m;
    return point[2] > LOWEST_M && point[3] > 0 && point[3] < FARTHEST_M ? point : (Vector){0};
}

/* Lists the patch that holds this spot in the queue, and returns its size. `outline` is as in DsMover. */
static int flood(DsDetector *detector, int first, float *outline) {
    Spots *spots = &detector->spots;
    uint16_t *queue = detector->queue;
    int size = 1, joined = to_units(detector, JOINED_M), changed = to_units(detector, CHANGED_M);
    int most_change = 1, rim_change = 0, rim_size = 0;
    queue[0] = first;
    spots->marks[first] = TAKEN_UP;
    for (int next = 0; next < size; next++) {
        int spot = queue[next], now = spots->now[spot], column = spot % SPOT_COLUMNS;
        int above = spot < SPOT_COLUMNS ? spot : spot - SPOT_COLUMNS;
        int below = spot >= SPOTS - SPOT_COLUMNS ? spot : spot + SPOT_COLUMNS;
        int around[] = {above, below, spot - (column > 0), spot + (column < SPOT_COLUMNS - 1)};
        bool is_rim = false;
        for (int i = 0; i < 4; i++) {
            int other = around[i];
            is_rim |= spots->marks[other] == UNCHANGED;
            if (spots->marks[other] != CHANGED) continue;
            if (now && spots->now[other] && abs(now - spots->now[other]) > joined) continue;
            spots->marks[other] = TAKEN_UP;
            queue[size++] = other;
        }
        int usual = spots->usual[spot], change = abs(now - usual) - changed - (usual >> NOISE_SHIFT);
        if (!now || !usual) continue;
        most_change = change > most_change ? change : most_change;
        rim_change += is_rim * change;
        rim_size += is_rim;
    }
    *outline = rim_size ? (float)rim_change / rim_size / most_change : 1;
    return size;
}

/* The patch that holds this spot. It has no area if it is too small to measure. */
static DsMover take_patch(DsDetector *detector, int first) {
    const DsGrid *grid = &detector->grid;
    float outline, top_m = 0, squares_m2 = 0;
    int size = flood(detector, first, &outline), count = 0, foreground = 0;
    Vector sum = {0};
    for (int i = 0; i < size && size >= FEWEST_SPOTS; i++) {
        int spot = detector->queue[i], now = detector->spots.now[spot];
        int row = row_of(detector, spot), column = column_of(detector, spot);
        Vector point = place_of(detector, spot, row, column);
        if (!point[3]) continue;
        count++;
        sum += point;
        squares_m2 += square(point[3]);
        top_m = larger(top_m, point[2]);
        foreground += now && now < grid->limit[row * grid->stride + column];
    }
    if (count < FEWEST_SPOTS) return (DsMover){0};
    float spot_rad2 = grid->camera.width * grid->camera.height / (grid->camera.fx * grid->camera.fy * SPOTS);
    return (DsMover){sum[0] / count, sum[1] / count, top_m, squares_m2 * spot_rad2, (float)foreground / count, outline};
}

WIDE int ds_find_movers(DsDetector *detector, DsMover movers[]) {
    vote(detector);
    unmark_people(detector);
    const uint8_t *marks = detector->spots.marks, *mark = marks;
    int count = 0;
    while (count < DS_MAX_MOVERS && (mark = memchr(mark, CHANGED, marks + SPOTS - mark))) {
        movers[count] = take_patch(detector, (int)(mark - marks));
        count += movers[count].area_m2 > LEAST_AREA_M2;
    }
    return count;
}
