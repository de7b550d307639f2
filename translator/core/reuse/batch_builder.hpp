// Copies fragments out of the code cache, into a batch.
#pragma once

#include "translator/core/reuse/batch.hpp"
#include "translator/core/reuse/journal.hpp"

namespace perftally::translator {

/// Starts out as zeros.
class BatchBuilder {
 public:
  /// False if the batch is too full. Leaves out code that cannot be saved.
  bool add(const Locked& lock, const NewCode& code, Range mapping);
  [[nodiscard]] bool is_empty() const { return bytes_ == 0; }
  /// Leaves the builder empty.
  void move_to(Batch& batch, Word key, std::uint32_t follows);

 private:
  template <class T>
  class List {
   public:
    [[nodiscard]] const T* data() const { return items_; }
    [[nodiscard]] std::uint16_t size() const { return size_; }
    [[nodiscard]] std::size_t size_bytes() const { return size_ * sizeof(T); }
    void truncate(std::uint16_t size) { size_ = size; }
    void add(const T& item) { items_[size_++] = item; }
    T* add(const T* first, std::size_t count) {
      __builtin_memcpy(items_ + size_, first, count * sizeof(T));
      size_ = static_cast<std::uint16_t>(size_ + count);
      return items_ + size_ - count;
    }

   private:
    std::uint16_t size_;
    T items_[Batch::capacity / sizeof(T)];
  };

  // These return false if the fragment cannot be saved.
  bool add_fragment(const CodeCache& cache, const NewCode& code, Range mapping);
  bool add_sources(const CodeCache& cache, const NewCode& code, Range mapping);
  bool add_code(const CodeCache& cache, const NewCode& code, Address mapping);
  void add_steps(const CodeCache& cache, const Fragment& fragment, Address mapping);

  std::size_t bytes_;
  BatchArrays<List> arrays_;
};

}  // namespace perftally::translator
