# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False, cdivision=True
# cython: infer_types=True, auto_pickle=False, binding=False
"""The compiled core. It begins with the C form of what prelude.py defines in plain Python."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals as check_signals
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.math cimport INFINITY as inf, atan, cos, exp, fabs, isinf, isnan, ldexp, log, sin, sqrt, tan
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

ctypedef int64_t Index
ctypedef float Single
ctypedef int32_t Bits
ctypedef uint64_t Hash
ctypedef double* Doubles
ctypedef float* Singles
ctypedef int64_t* Indices
ctypedef int32_t* Numbers
ctypedef uint64_t* Hashes

cdef extern from "machine.h" nogil:
    Bits bits_of_single(Single value)
    Single single_of_bits(Bits bits)
    Index bits_of_double(double value)
    double double_of_bits(Index bits)
    double dot(Doubles first, Doubles second, Index count)
    Single rough_dot(Singles first, Singles second, Index count)
    void panel_product(Singles left, Index rows, Singles panels, Index columns, Index width, Singles out)
    double product_error(double a, double b, double product)
    int level "processor_level"()


def processor_level():
    return level()


@cython.final
cdef class Memory:
    cdef list kept

    def __init__(self):
        self.kept = []

    cdef void* address(self, array, dtype) except NULL:
        if array.dtype != dtype or not array.flags.c_contiguous:
            raise TypeError(f"The compiled core needs a contiguous array of {np.dtype(dtype)}.")
        self.kept.append(array)
        cdef Py_buffer view
        PyObject_GetBuffer(array, &view, 0)
        cdef void* start = view.buf
        PyBuffer_Release(&view)
        return start if start != NULL else <void*>self

    cdef Doubles doubles(self, array) except NULL:
        return <Doubles>self.address(array, DOUBLE)

    cdef Singles singles(self, array) except NULL:
        return <Singles>self.address(array, SINGLE)

    cdef Indices indices(self, array) except NULL:
        return <Indices>self.address(array, INDEX)

    cdef Numbers numbers(self, array) except NULL:
        return <Numbers>self.address(array, NUMBER)

    cdef Hashes hashes(self, array) except NULL:
        return <Hashes>self.address(array, HASH)

    cdef Singles aligned(self, void* start) noexcept:
        return <Singles>((<size_t>start + 63) // 64 * 64)

    cdef Doubles new_doubles(self, Index count) except NULL:
        return <Doubles>self.aligned(self.doubles(np.empty(count + 8)))

    cdef Singles new_singles(self, Index count) except NULL:
        return self.aligned(self.singles(np.empty(count + 16, SINGLE)))

    cdef Indices new_indices(self, Index count) except NULL:
        return self.indices(np.empty(count, INDEX))


cdef extern from "Python.h":
    int PyObject_GetBuffer(object array, Py_buffer* view, int flags) except -1
    void PyBuffer_Release(Py_buffer* view)

cdef object DOUBLE = np.dtype(np.float64), SINGLE = np.dtype(np.float32)
cdef object INDEX = np.dtype(np.int64), NUMBER = np.dtype(np.int32), HASH = np.dtype(np.uint64)

# SciPy's BLAS and LAPACK. Sizes are passed as 64-bit integers, which a little-endian machine reads rightly
# whether SciPy expects 32 or 64 bits. The matrices have contiguous rows, so Fortran sees them transposed.
ctypedef void* Any_
ctypedef void (*Of5)(char*, Any_, Any_, Any_, Any_) noexcept nogil
ctypedef void (*Of10)(char*, char*, Any_, Any_, Any_, Any_, Any_, Any_, Any_, Any_) noexcept nogil
ctypedef void (*Solve)(char*, char*, char*, char*, Any_, Any_, Any_, Any_, Any_, Any_, Any_) noexcept nogil
ctypedef void (*Of13)(char*, char*, Any_, Any_, Any_, Any_, Any_, Any_, Any_, Any_, Any_, Any_, Any_) noexcept nogil


cdef void* routine(library, name) except NULL:
    capsule = library.__pyx_capi__[name]
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef Of13 dgemm = <Of13>routine(cython_blas, "dgemm")
cdef Solve dtrsm = <Solve>routine(cython_blas, "dtrsm")
cdef Of10 dsyrk = <Of10>routine(cython_blas, "dsyrk")
cdef Of5 dpotrf = <Of5>routine(cython_lapack, "dpotrf")


cdef void blas_inner_products(Doubles left, Index rows, Doubles right, Index columns, Index width, Doubles out) noexcept nogil:
    cdef double one = 1, zero = 0
    dgemm("T", "N", &columns, &rows, &width, &one, right, &width, left, &width, &zero, out, &columns)


cdef bint extend_cholesky(Doubles upper, Index stride, Index old, Index new) noexcept nogil:
    cdef double one = 1, minus_one = -1
    cdef Index count = new - old, failure = 0
    cdef Doubles strip = upper + old, corner = strip + old * stride
    if old:
        dtrsm("R", "L", "T", "N", &count, &old, &one, upper, &stride, strip, &stride)
        dsyrk("L", "N", &count, &old, &minus_one, strip, &stride, &one, corner, &stride)
    dpotrf("L", &count, corner, &stride, &failure)
    return failure == 0
