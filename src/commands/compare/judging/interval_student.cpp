// Alone in its file, since Boost.Math is slow to compile.

#include <boost/version.hpp>

// This version evaluates its special functions before main(), for compilers whose local statics
// were not thread-safe. Every start of the tool would pay for that, so these do nothing instead.
#if BOOST_VERSION / 100 == 1074
#include <ostream>
#define _GLIBCXX_IOSTREAM  // It includes <iostream> in vain, which would set up std::cout.

namespace boost::math::detail {

struct NothingBeforeMain {
  static void force_instantiate() {}
};

template <class T, class Policy, class Tag>
struct erf_initializer;
template <class Policy, class Tag>
struct erf_initializer<double, Policy, Tag> : NothingBeforeMain {};

template <class T, class Policy, class Tag>
struct expm1_initializer;
template <class Policy, class Tag>
struct expm1_initializer<double, Policy, Tag> : NothingBeforeMain {};

template <class T, class Policy>
struct erf_inv_initializer;
template <class Policy>
struct erf_inv_initializer<double, Policy> : NothingBeforeMain {};

template <class T, class Policy>
struct igamma_initializer;
template <class Policy>
struct igamma_initializer<double, Policy> : NothingBeforeMain {};

template <class T, class Policy>
struct lgamma_initializer;
template <class Policy>
struct lgamma_initializer<double, Policy> : NothingBeforeMain {};

}  // namespace boost::math::detail

namespace boost::math::lanczos {

template <class Lanczos, class T>
struct lanczos_initializer;
template <class Lanczos>
struct lanczos_initializer<Lanczos, long double> : math::detail::NothingBeforeMain {};

}  // namespace boost::math::lanczos
#endif

#include <boost/math/distributions/students_t.hpp>

#include "commands/compare/judging/interval.hpp"

namespace perftally::tool {

double student_t(double degrees_of_freedom) {
  namespace policies = boost::math::policies;
  using InDoubles = policies::policy<policies::promote_double<false>>;
  return quantile(boost::math::students_t_distribution<double, InDoubles>{degrees_of_freedom},
                  0.975);
}

}  // namespace perftally::tool
