/* The engine's clock, for polling Ctrl-C and for noticing stalled threads. No result depends on it.
 */
#ifndef KM_CLOCK_H
#define KM_CLOCK_H

/* Seconds since some moment in the past. They never decrease. */
double km_seconds(void);

#endif
