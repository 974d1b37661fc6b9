#pragma once
#include <stdint.h>

/* The doorway simulator's ray caster and sensor model. The caller owns every buffer; pictures are row-major.
   "Nearness" is 1 / depth in metres: 0 is infinitely far, and stereo disparity is proportional to it. */

enum { SIM_CAPSULE, SIM_BOX, SIM_CYLINDER };

/* A unit shape (radius or half side 1, about its z axis), scaled and placed in the world. */
typedef struct {
    float placement[3][4]; /* columns: three perpendicular half axes, and the centre */
    float shape;
    float stretch; /* half the length of a capsule's straight part, in z half axes; 0 makes an ellipsoid */
    float mark;    /* drawn beside the nearness; sim_sense takes it as the share of readings that are lost */
    float shown;   /* 0 skips the solid */
} sim_solid;

typedef struct {
    int width, height;
    float fx, fy, cx, cy;
    float rotation[3][3]; /* camera axes to world axes */
    float position[3];
} sim_view;

typedef struct {
    float near_m, far_m, unit_m;
    float noise_per_m;    /* standard deviation of nearness, so the error in depth grows with its square */
    float noise_m;        /* and that of depth at any range */
    float step_per_m;     /* nearness between disparity steps, or 0 */
    float root_steps;     /* steps in the square root of metres, or 0 */
    float shadow_px_m;    /* focal length times baseline, or 0 */
    int edge_px;          /* how far a near surface can spread over a far one */
    float edge_fat;       /* from 0, hardly ever, to 1, nearly always */
    float edge_sharpness; /* the lower, the more of those pixels fly between the two surfaces */
    float holes;          /* share of readings that are lost anywhere */
} sim_sensor;

/* Draw solids over what the two pictures already hold. */
void sim_draw(const sim_view *view, const sim_solid *solids, int count, float *nearness, float *marks);

/* Turn exact pictures into a sensor's. `jitter` (standard normal) and `chance` (uniform from 0 to 1) are windows on
   random textures whose rows are `stride` apart. `scratch` holds 2 * width floats. */
void sim_sense(const sim_view *view, const sim_sensor *sensor, const float *nearness, const float *marks,
               const float *jitter, const float *chance, int stride, float *scratch, uint16_t *depth);
