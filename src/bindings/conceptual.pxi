# Binds src/methods/conceptual/, whose headers describe the arrays, for kmcore/conceptual/.

cdef class ConceptTree:
    """A view of COBWEB's tree. No method changes the arrays that it was given."""

    cdef km_concept_tree tree
    cdef object arrays

    def __cinit__(self, const int32_t[::1] starts not None, const double[:, ::1] concepts not None,
                  const int64_t[::1] count_starts not None, const double[::1] precisions not None):
        cdef int64_t count = concepts.shape[0], categorical = count_starts.shape[0] - 1
        require(0 < count == starts.shape[0] - 1 and starts[0] == 1 and starts[count] == count)
        require(np.diff(starts).min() >= 0 and (np.arange(count) < starts[:count]).all())
        require(categorical >= 0 and count_starts[categorical] == concepts.shape[1])
        require(count_starts[0] == 1 + 3 * precisions.shape[0] + 2 * categorical)
        self.arrays = starts, concepts, count_starts, precisions
        self.tree.layout = km_concept_layout(
            precisions.shape[0], categorical, concepts.shape[1], &count_starts[0], &precisions[0])
        self.tree.count = <int32_t>count
        self.tree.starts, self.tree.concepts = <int32_t *>&starts[0], <double *>&concepts[0, 0]

    cdef km_mixed_rows as_rows(
            self, const double[:, ::1] numbers, const int32_t[:, ::1] codes) except *:
        require(numbers.shape[0] == codes.shape[0] and numbers.shape[1] == self.tree.layout.numeric)
        require(codes.shape[1] == self.tree.layout.categorical)
        return km_mixed_rows(numbers.shape[0], &numbers[0, 0], &codes[0, 0])

    def grown(self, numbers not None, codes not None, int32_t capacity):
        """Return the starts and the concepts of the tree with these rows added."""
        cdef km_mixed_rows rows = self.as_rows(numbers, codes)
        cdef km_concept_tree tree = self.tree
        require(tree.count <= capacity < INT32_MAX)
        starts, places = np.empty((2, capacity + 1), np.int32)
        concepts = np.empty((capacity, tree.layout.width))
        starts[:tree.count + 1], concepts[:tree.count] = self.arrays[:2]
        tree.starts, tree.concepts = <int32_t *>address(starts), <double *>address(concepts)
        cdef int32_t *out = <int32_t *>address(places)
        cdef km_context context = begin(NULL, 1)
        with nogil:
            km_grow_concepts(&context, &tree, capacity, &rows, out)
        finish(&context)
        return starts[:tree.count + 1].copy(), concepts[places[:tree.count]]

    def leaves(self, numbers not None, codes not None, int n_threads):
        """Return the leaf that each row reaches."""
        cdef km_mixed_rows rows = self.as_rows(numbers, codes)
        result = np.empty(rows.count, np.int32)
        cdef int32_t *out = <int32_t *>address(result)
        cdef km_context context = begin(NULL, n_threads)
        with nogil:
            km_find_concepts(&context, &self.tree, &rows, out)
        finish(&context)
        return result

    def cut(self, int32_t parts, int32_t clusters):
        """Return the concepts of at most so many clusters, joined from so many subtrees."""
        require(0 < clusters <= parts and np.diff(self.arrays[0]).max() <= <int>KM_MOST_CHILDREN)
        result = np.empty((<int64_t>parts + <int>KM_MOST_CHILDREN, self.tree.layout.width))
        cdef double *out = <double *>address(result)
        cdef km_context context = begin(NULL, 1)
        with nogil:
            clusters = km_cut_concepts(&context, &self.tree, parts, clusters, out)
        finish(&context)
        return result[:clusters].copy()
