/* Casts rays at each solid, over its bounding box in the picture, in the space where it is a unit shape. */
#include <math.h>

#include "api.h"
#include "lanes.h"

#define NEAR_M 0.02f
#define TINY 1e-12f

typedef struct { float x, y, z; } vec;
typedef struct { float left, right, top, bottom; } bounds;

static inline vec along(vec a, vec b, float k) { return (vec){a.x + k * b.x, a.y + k * b.y, a.z + k * b.z}; }
static inline float dot(vec a, vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

/* Each returns the nearness at which the ray from `eye` along `ray` enters the shape, and 0 or less for a miss. */
static inline float hit_capsule(vec eye, vec ray, float stretch) {
    float a = ray.x * ray.x + ray.y * ray.y + TINY, b = eye.x * ray.x + eye.y * ray.y;
    float moment = eye.x * ray.y - eye.y * ray.x;
    /* Where the ray meets the endless tube decides which of the spheres along the axis it meets first. */
    float tube = (-b - sqrtf(most(a - moment * moment, 0))) / a;
    eye.z -= within(eye.z + tube * ray.z, -stretch, stretch);
    float towards = -dot(eye, ray), outside = dot(eye, eye) - 1;
    float square = towards * towards - dot(ray, ray) * outside;
    float nearness = (towards + sqrtf(most(square, 0))) / outside;
    return square > 0 ? nearness : 0;
}

static inline void clip_to_slab(float eye, float ray, float *enter, float *leave) {
    float per_ray = 1 / (ray + TINY), middle = -eye * per_ray;
    *enter = most(*enter, middle - fabsf(per_ray));
    *leave = least(*leave, middle + fabsf(per_ray));
}

static inline float hit_box(vec eye, vec ray) {
    float enter = NEAR_M, leave = 1e6f;
    clip_to_slab(eye.x, ray.x, &enter, &leave);
    clip_to_slab(eye.y, ray.y, &enter, &leave);
    clip_to_slab(eye.z, ray.z, &enter, &leave);
    float nearness = 1 / enter;
    return enter < leave ? nearness : 0;
}

static inline float hit_cylinder(vec eye, vec ray) {
    float a = ray.x * ray.x + ray.y * ray.y + TINY, b = eye.x * ray.x + eye.y * ray.y;
    float moment = eye.x * ray.y - eye.y * ray.x, root = sqrtf(most(a - moment * moment, 0));
    float enter = most((-b - root) / a, NEAR_M), leave = (-b + root) / a;
    clip_to_slab(eye.z, ray.z, &enter, &leave);
    float nearness = 1 / enter;
    return enter < leave ? nearness : 0;
}

#define PAINT(hit)                                        \
    for (int u = left; u < right; u++) {                  \
        vec ray = along(first, across, (float)u);         \
        float found = (hit), old = nearness[u];           \
        float old_mark = marks[u];                        \
        marks[u] = found > old ? mark : old_mark;         \
        nearness[u] = most(found, old);                   \
    }

WIDE static void paint_row(const sim_solid *solid, vec eye, vec first, vec across, int left, int right,
                           float *restrict nearness, float *restrict marks) {
    float mark = solid->mark, stretch = solid->stretch;
    if (solid->shape == SIM_CAPSULE) {
        PAINT(hit_capsule(eye, ray, stretch))
    } else if (solid->shape == SIM_BOX) {
        PAINT(hit_box(eye, ray))
    } else {
        PAINT(hit_cylinder(eye, ray))
    }
}

static void include(bounds *box, const sim_view *view, vec point) {
    float u = point.x / point.z * view->fx + view->cx, v = point.y / point.z * view->fy + view->cy;
    *box = (bounds){least(box->left, u), most(box->right, u), least(box->top, v), most(box->bottom, v)};
}

/* The picture's bounds of the part of a box that lies ahead of the camera. */
static bounds project_box(const sim_view *view, vec centre, const vec axes[3], float length) {
    vec corners[8];
    for (int i = 0; i < 8; i++) {
        vec corner = along(along(centre, axes[0], i & 1 ? 1 : -1), axes[1], i & 2 ? 1 : -1);
        corners[i] = along(corner, axes[2], i & 4 ? length : -length);
    }
    bounds box = {INFINITY, -INFINITY, INFINITY, -INFINITY};
    for (int i = 0; i < 8; i++) {
        vec a = corners[i];
        if (a.z < NEAR_M) continue;
        include(&box, view, a);
        for (int bit = 1; bit < 8; bit *= 2) {
            vec b = corners[i ^ bit];
            if (b.z < NEAR_M) include(&box, view, along(a, along(b, a, -1), (a.z - NEAR_M) / (a.z - b.z)));
        }
    }
    return box;
}

static vec to_camera(const sim_view *view, vec world) {
    const float(*r)[3] = view->rotation;
    return (vec){dot((vec){r[0][0], r[1][0], r[2][0]}, world), dot((vec){r[0][1], r[1][1], r[2][1]}, world),
                 dot((vec){r[0][2], r[1][2], r[2][2]}, world)};
}

static vec to_unit(const vec axes[3], vec v) {
    return (vec){dot(axes[0], v) / dot(axes[0], axes[0]), dot(axes[1], v) / dot(axes[1], axes[1]),
                 dot(axes[2], v) / dot(axes[2], axes[2])};
}

void sim_draw(const sim_view *view, const sim_solid *solids, int count, float *nearness, float *marks) {
    const float *from = view->position, width = (float)view->width, height = (float)view->height;
    for (const sim_solid *solid = solids; solid < solids + count; solid++) {
        if (!solid->shown) continue;
        const float(*p)[4] = solid->placement;
        vec axes[3], centre = to_camera(view, (vec){p[0][3] - from[0], p[1][3] - from[1], p[2][3] - from[2]});
        for (int i = 0; i < 3; i++) axes[i] = to_camera(view, (vec){p[0][i], p[1][i], p[2][i]});

        bounds box = project_box(view, centre, axes, 1 + solid->stretch);
        int left = (int)within(box.left, 0, width), right = (int)within(box.right + 1, 0, width);
        int top = (int)within(box.top, 0, height), bottom = (int)within(box.bottom + 1, 0, height);
        if (left >= right) continue;
        right = (int)least((float)(left + (right - left + 7) / 8 * 8), width); /* whole vectors are quicker */

        vec eye = to_unit(axes, (vec){-centre.x, -centre.y, -centre.z});
        vec corner = to_unit(axes, (vec){-view->cx / view->fx, -view->cy / view->fy, 1});
        vec across = to_unit(axes, (vec){1 / view->fx, 0, 0}), down = to_unit(axes, (vec){0, 1 / view->fy, 0});
        for (int v = top; v < bottom; v++)
            paint_row(solid, eye, along(corner, down, (float)v), across, left, right, nearness + v * view->width,
                      marks + v * view->width);
    }
}
