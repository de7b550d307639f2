// What the guest's programs share. They print "NAME VALUE" lines for the tests to judge.
#pragma once

#include <cstdint>
#include <cstdio>
#include <perftally/perftally.hpp>
#include <string>

#define NOPS(n) asm volatile(".rept " #n "\n nop\n .endr")

/// Exactly 2 x `rounds` instructions, once `rounds` is in a register.
[[gnu::always_inline]] inline void spin(std::uint64_t rounds) {
  asm volatile("1: subs %0, %0, 1\n b.ne 1b" : "+r"(rounds) : : "cc");
}

inline void show(const std::string& name, std::uint64_t value) {
  std::printf("%s %llu\n", name.c_str(), static_cast<unsigned long long>(value));
}

inline void show(const std::string& name, const perftally::Count& count) {
  std::printf("%s.status %s\n", name.c_str(), perftally::to_string(count.status()).data());
  show(name + ".flags", count.flags().bits());
  if (!count.value()) return;
  show(name, count.value().value_or(0));
  show(name + ".raw", count.raw().value_or(0));
  show(name + ".bias", count.bias());
  show(name + ".enabled", count.enabled_ns());
  show(name + ".running", count.running_ns());
}

inline void show(const std::string& name, const perftally::Counts& counts) {
  show(name, counts["instructions:u"]);
}
