/* Points in panels of eight, [panels][columns][8], as the kernel `nearest_point` reads them. */
#ifndef KM_HIERARCHY_PANELS_H
#define KM_HIERARCHY_PANELS_H

#include "kernels/base.h"

/* The first column of a point. The others follow at steps of eight. */
KM_INLINE double *km_panel_point(double *panels, int64_t columns, int64_t place) {
    return panels + (place >> 3) * 8 * columns + (place & 7);
}

KM_INLINE void km_panel_write(double *panels, int64_t columns, int64_t place, const double *point) {
    double *own = km_panel_point(panels, columns, place);
    for (int64_t j = 0; j < columns; j++) own[8 * j] = point[j];
}

KM_INLINE void km_panel_read(double *panels, int64_t columns, int64_t place, double *point) {
    const double *own = km_panel_point(panels, columns, place);
    for (int64_t j = 0; j < columns; j++) point[j] = own[8 * j];
}

#endif
