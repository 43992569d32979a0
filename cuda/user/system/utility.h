// What kernels use of `<utility>`, `<algorithm>` and `<iterator>`.
#ifndef WARPLINE_UTILITY
#define WARPLINE_UTILITY
#include <type_traits>
extern "C++" {
namespace std {

template <class _T> constexpr const _T&(min)(const _T& __a, const _T& __b) { return __b < __a ? __b : __a; }
template <class _T> constexpr const _T&(max)(const _T& __a, const _T& __b) { return __a < __b ? __b : __a; }

template <class _T>
constexpr const _T& clamp(const _T& __x, const _T& __low, const _T& __high) { return (min)((max)(__x, __low), __high); }

template <class _T>
constexpr void swap(_T& __a, _T& __b) {
  _T __old = static_cast<_T&&>(__a);
  __a = static_cast<_T&&>(__b);
  __b = static_cast<_T&&>(__old);
}

// CUB 1 needs these.
struct random_access_iterator_tag {};

template <class _I>
struct iterator_traits {
  using value_type = typename _I::value_type;
  using difference_type = typename _I::difference_type;
};

template <class _T>
struct iterator_traits<_T*> {
  using value_type = remove_cv_t<_T>;
  using difference_type = ptrdiff_t;
};

}  // namespace std
}
#endif
