/* Guards for memory-mapped files, which turn SIGBUS into a flag. kmcore/_mappings.py uses them.
 * The caller keeps these functions from running at the same time as each other. */
#ifndef KM_MAPPINGS_H
#define KM_MAPPINGS_H

#include <stddef.h>

/* Guards a whole mapping. Returns the guard, or -1 if the system has none to give. */
int km_guard_mapping(void *start, size_t length);

/* Whether a page could not be had. From then on the mapping reads as zeros and loses writes. */
int km_mapping_failed(int guard);
int km_any_mapping_failed(void);

/* Ends a guard. Once a mapping's last guard has ended, it shows its file again. */
void km_unguard_mapping(int guard);

#endif
