// Complex numbers, laid out as num-complex lays them out.
#pragma once
#include "common.cuh"

template <class T>
struct Complex {
  T re, im;

  Complex() = default;
  DEVICE constexpr Complex(T re, T im = 0) : re(re), im(im) {}
  template <class U>
  DEVICE explicit Complex(Complex<U> other) : re(other.re), im(other.im) {}

  DEVICE constexpr T real() const { return re; }
  DEVICE constexpr T imag() const { return im; }

  friend DEVICE Complex operator-(Complex z) { return {-z.re, -z.im}; }
  friend DEVICE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend DEVICE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend DEVICE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }

  // Smith's method, which does not overflow where the quotient is finite.
  friend DEVICE Complex operator/(Complex a, Complex b) {
    if (b.re == 0 && b.im == 0) return {a.re / fabs(b.re), a.im / fabs(b.re)};
    if (fabs(b.re) < fabs(b.im)) {
      a = {a.im, -a.re};
      b = {b.im, -b.re};
    }
    const T ratio = b.im / b.re, scale = b.re + b.im * ratio;
    return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
  }

  friend DEVICE Complex& operator+=(Complex& a, Complex b) { return a = a + b; }
  friend DEVICE Complex& operator-=(Complex& a, Complex b) { return a = a - b; }
  friend DEVICE Complex& operator*=(Complex& a, Complex b) { return a = a * b; }
  friend DEVICE Complex& operator/=(Complex& a, Complex b) { return a = a / b; }
  friend DEVICE bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
  friend DEVICE bool operator!=(Complex a, Complex b) { return !(a == b); }

  friend DEVICE Complex conj(Complex z) { return {z.re, -z.im}; }
  friend DEVICE T abs(Complex z) { return hypot(z.re, z.im); }
  friend DEVICE T arg(Complex z) { return atan2(z.im, z.re); }
};

using c32 = Complex<f32>;
using c64 = Complex<f64>;
