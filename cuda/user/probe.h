// Lets the compiler answer questions about a user's types; src/kernel/probe.rs asks them.
//
// A site is a type reached from a kernel or a variable, with its offset if it is a field. The
// answer about it is the mangled name of an instance of `warpline_answer`. Users' macros are in
// force where the questions are asked, so every name used there has the prefix.
namespace warpline_probe {

using Number = unsigned long long;
struct Absent;

// `Kind` in src/kernel/description.rs.
enum Kind : Number { ABSENT, VOID, FLOAT, SIGNED, UNSIGNED, INTEGER, BOOL, POINTER, ARRAY, STRUCT, OTHER };

template <class T> struct Bare { using Type = T; enum : Number { CONST = 0 }; };
template <class T> struct Bare<const T> : Bare<T> { enum : Number { CONST = 1 }; };
template <class T> struct Bare<volatile T> : Bare<T> {};
template <class T> struct Bare<const volatile T> : Bare<const T> {};
template <class T> struct Bare<T* __restrict__> : Bare<T*> {};

template <class T> constexpr Kind kind = __is_enum(T) ? INTEGER : __is_class(T) || __is_union(T) ? STRUCT : OTHER;
template <class T> constexpr Kind kind<T*> = POINTER;
template <class T, size_t N> constexpr Kind kind<T[N]> = ARRAY;
template <> constexpr Kind kind<Absent> = ABSENT;
template <> constexpr Kind kind<void> = VOID;
template <> constexpr Kind kind<bool> = BOOL;
template <> constexpr Kind kind<char> = INTEGER;
template <> constexpr Kind kind<float> = FLOAT;
template <> constexpr Kind kind<double> = FLOAT;
#define WARPLINE_INTEGERS(T) \
  template <> constexpr Kind kind<signed T> = SIGNED; \
  template <> constexpr Kind kind<unsigned T> = UNSIGNED;
WARPLINE_INTEGERS(char) WARPLINE_INTEGERS(short) WARPLINE_INTEGERS(int)
WARPLINE_INTEGERS(long) WARPLINE_INTEGERS(long long)

template <class T, class = void> constexpr Number size = 0;
template <class T> constexpr Number size<T, decltype(void(sizeof(T)))> = sizeof(T);

template <class T>
struct Site {
  using warpline_type = typename Bare<T>::Type;
  enum : Number {
    warpline_kind = kind<warpline_type>,
    warpline_size = size<warpline_type>,
    warpline_const = Bare<T>::CONST,
    warpline_offset = 0,
  };
};

template <int INDEX, class Kernel> struct Parameter : Site<Absent> {};
template <class First, class... Rest> struct Parameter<0, void(First, Rest...)> : Site<First> {};
template <int INDEX, class First, class... Rest>
struct Parameter<INDEX, void(First, Rest...)> : Parameter<INDEX - 1, void(Rest...)> {};

template <class T> struct Pointee : Site<Absent> {};
template <class T> struct Pointee<T*> : Site<T> {};

template <class T> struct Element : Site<Absent> {};
template <class T, size_t N> struct Element<T[N]> : Site<T> {};
template <class T, size_t N> struct Element<warpline::Array<T, N>> : Site<T> {};

// Of a complex class such as `cuda::std::complex`, whose fields may be private.
template <class T, class = void> struct RealPart : Site<Absent> {};
template <class T>
struct RealPart<T, decltype(void(+((T*)0)->real() + ((T*)0)->imag()))> : Site<decltype(+((T*)0)->real())> {};

// A variable is a row of values: its elements, theirs and so on, down to the first of SIZE bytes.
template <Number SIZE, class T, bool IS_LARGER = (size<T> > SIZE)> struct Value : Site<T> {};
template <Number SIZE, class T, size_t N> struct Value<SIZE, T[N], true> : Value<SIZE, T> {};

}  // namespace warpline_probe

template <int INDEX, class Kernel> using warpline_parameter = warpline_probe::Parameter<INDEX, Kernel>;
template <class S> using warpline_pointee = warpline_probe::Pointee<typename S::warpline_type>;
template <class S> using warpline_element = warpline_probe::Element<typename S::warpline_type>;
template <class S> using warpline_real = warpline_probe::RealPart<typename S::warpline_type>;
template <size_t SIZE, class T> using warpline_value = warpline_probe::Value<SIZE, T>;

template <class F> struct warpline_function { using warpline_type = F; };

#define WARPLINE_FIELD(field)                                                                        \
  template <class T, class = void>                                                                   \
  struct warpline_field_of_##field : warpline_probe::Site<warpline_probe::Absent> {};                \
  template <class T>                                                                                 \
  struct warpline_field_of_##field<T, decltype(void(((T*)0)->field))>                                \
      : warpline_probe::Site<decltype(((T*)0)->field)> {                                             \
    enum : warpline_probe::Number { warpline_offset = __INTADDR__(&((T*)0)->field) };                \
  };                                                                                                 \
  template <class S>                                                                                 \
  using warpline_field_##field = warpline_field_of_##field<typename S::warpline_type>;

template <warpline_probe::Number... NUMBERS>
struct warpline_numbers;

template <class Numbers, class T>
__device__ char warpline_answer;

template <class S>
using warpline_numbers_of = warpline_numbers<S::warpline_kind, S::warpline_size, S::warpline_const, S::warpline_offset>;
