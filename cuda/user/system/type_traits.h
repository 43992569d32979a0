// The traits that kernels commonly use. NVRTC has `std::move` and `std::forward` already.
#ifndef WARPLINE_TYPE_TRAITS
#define WARPLINE_TYPE_TRAITS
extern "C++" {
namespace std {

using ::size_t;
using ::ptrdiff_t;

template <class _T, _T _VALUE>
struct integral_constant {
  using value_type = _T;
  using type = integral_constant;
  static constexpr _T value = _VALUE;
  constexpr operator _T() const { return _VALUE; }
  constexpr _T operator()() const { return _VALUE; }
};
template <bool _VALUE> using bool_constant = integral_constant<bool, _VALUE>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <class...> using void_t = void;
template <class _T> _T&& declval() noexcept;
template <class _T> struct type_identity { using type = _T; };

template <bool, class _T = void> struct enable_if {};
template <class _T> struct enable_if<true, _T> : type_identity<_T> {};
template <bool _IF, class _T = void> using enable_if_t = typename enable_if<_IF, _T>::type;

template <bool, class _A, class _B> struct conditional : type_identity<_A> {};
template <class _A, class _B> struct conditional<false, _A, _B> : type_identity<_B> {};
template <bool _IF, class _A, class _B> using conditional_t = typename conditional<_IF, _A, _B>::type;

#define WARPLINE_TRANSFORM(name, ...)                              \
  template <class _T> struct name : type_identity<__VA_ARGS__> {}; \
  template <class _T> using name##_t = typename name<_T>::type;
#define WARPLINE_REMOVAL(name, pattern) \
  WARPLINE_TRANSFORM(name, _T)          \
  template <class _T> struct name<pattern> : type_identity<_T> {};
WARPLINE_REMOVAL(remove_const, const _T)
WARPLINE_REMOVAL(remove_volatile, volatile _T)
WARPLINE_REMOVAL(remove_pointer, _T*)
WARPLINE_REMOVAL(remove_reference, _T&)
template <class _T> struct remove_pointer<_T* const> : type_identity<_T> {};
template <class _T> struct remove_reference<_T&&> : type_identity<_T> {};
template <class _T> _T __by_value(_T);
WARPLINE_TRANSFORM(remove_cv, remove_const_t<remove_volatile_t<_T>>)
WARPLINE_TRANSFORM(decay, decltype(__by_value(declval<_T>())))
WARPLINE_TRANSFORM(add_const, const _T)
WARPLINE_TRANSFORM(add_pointer, remove_reference_t<_T>*)
WARPLINE_TRANSFORM(underlying_type, __underlying_type(_T))
WARPLINE_TRANSFORM(make_signed, _T)
WARPLINE_TRANSFORM(make_unsigned, _T)

template <class _T, class...> struct common_type : decay<_T> {};
template <class _A, class _B, class... _Rest>
struct common_type<_A, _B, _Rest...> : common_type<decltype(true ? declval<_A>() : declval<_B>()), _Rest...> {};
template <class... _T> using common_type_t = typename common_type<_T...>::type;

template <class _A, class _B> struct is_same : false_type {};
template <class _T> struct is_same<_T, _T> : true_type {};
template <class _A, class _B> struct is_base_of : bool_constant<__is_base_of(_A, _B)> {};
template <class _A, class _B, class = void> struct is_convertible : false_type {};
template <class _A, class _B>
struct is_convertible<_A, _B, decltype(void(__by_value<_B>(declval<_A>())))> : true_type {};
template <class _A, class _B> constexpr bool is_same_v = is_same<_A, _B>::value;
template <class _A, class _B> constexpr bool is_base_of_v = is_base_of<_A, _B>::value;
template <class _A, class _B> constexpr bool is_convertible_v = is_convertible<_A, _B>::value;

// A bit for an integer, a float and a sign.
template <class _T> constexpr int __number = 0;
template <> constexpr int __number<bool> = 1;
template <> constexpr int __number<char> = char(-1) < 0 ? 5 : 1;
template <> constexpr int __number<float> = 6;
template <> constexpr int __number<double> = 6;
#define WARPLINE_WIDTH(T)                                                      \
  template <> constexpr int __number<signed T> = 5;                            \
  template <> constexpr int __number<unsigned T> = 1;                          \
  template <> struct make_signed<unsigned T> : type_identity<signed T> {};     \
  template <> struct make_unsigned<signed T> : type_identity<unsigned T> {};
WARPLINE_WIDTH(char) WARPLINE_WIDTH(short) WARPLINE_WIDTH(int) WARPLINE_WIDTH(long) WARPLINE_WIDTH(long long)
template <> struct make_signed<char> : type_identity<signed char> {};
template <> struct make_unsigned<char> : type_identity<unsigned char> {};

#define WARPLINE_TEST(name, ...)                                     \
  template <class _T> struct name : bool_constant<(__VA_ARGS__)> {}; \
  template <class _T> constexpr bool name##_v = name<_T>::value;
WARPLINE_TEST(is_integral, (__number<remove_cv_t<_T>> & 1) != 0)
WARPLINE_TEST(is_floating_point, (__number<remove_cv_t<_T>> & 2) != 0)
WARPLINE_TEST(is_signed, (__number<remove_cv_t<_T>> & 4) != 0)
WARPLINE_TEST(is_unsigned, __number<remove_cv_t<_T>> == 1)
WARPLINE_TEST(is_arithmetic, __number<remove_cv_t<_T>> != 0)
WARPLINE_TEST(is_void, is_same_v<remove_cv_t<_T>, void>)
WARPLINE_TEST(is_const, !is_same_v<_T, remove_const_t<_T>>)
WARPLINE_TEST(is_volatile, !is_same_v<_T, remove_volatile_t<_T>>)
WARPLINE_TEST(is_pointer, !is_same_v<_T, remove_pointer_t<_T>>)
WARPLINE_TEST(is_reference, !is_same_v<_T, remove_reference_t<_T>>)
WARPLINE_TEST(is_enum, __is_enum(_T))
WARPLINE_TEST(is_class, __is_class(_T))
WARPLINE_TEST(is_empty, __is_empty(_T))
WARPLINE_TEST(is_trivially_copyable, __is_trivially_copyable(_T))

}  // namespace std
}
#endif
