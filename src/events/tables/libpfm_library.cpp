#include "events/tables/libpfm_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <perfmon/pfmlib_perf_event.h>

#include <array>

#include "os/process_wide.hpp"

namespace perftally::events {

struct Libpfm::Functions {
  decltype(&pfm_initialize) initialize = nullptr;
  decltype(&pfm_strerror) strerror = nullptr;
  decltype(&pfm_get_os_event_encoding) get_os_event_encoding = nullptr;
  decltype(&pfm_get_pmu_info) get_pmu_info = nullptr;
  decltype(&pfm_get_event_info) get_event_info = nullptr;
  decltype(&pfm_get_event_attr_info) get_event_attr_info = nullptr;
  decltype(&pfm_get_event_next) get_event_next = nullptr;
  std::vector<pfm_pmu_info_t> pmus;
};

namespace {

constexpr const char* library_file = "libpfm.so.4";
/// The library that we load may know more PMUs than the header that we were built with.
constexpr int most_pmus = 4096;

/// The lock of ProcessWide<LoadedLibpfm> also guards every call, since libpfm is not thread-safe.
struct LoadedLibpfm {
  std::optional<Result<Libpfm>> for_host;
  std::optional<Result<Libpfm>> for_any_cpu;
};

/// Also clears dlerror(), so that the host program does not see our message.
Error load_failure(std::string cause) {
  dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps it for each thread.
  return {.code = Errc::unsupported, .cause = std::move(cause)};
}

template <class Function>
bool bind(void* handle, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(handle, name));
  return function != nullptr;
}

template <class Info>
Info sized() {
  Info info{};
  info.size = sizeof info;
  return info;
}

/// libpfm encodes for other CPUs only if an environment variable is set when it starts. dlmopen
/// gives it a private libc, whose environment we can replace without changing the process's.
void* load_for_any_cpu() {
  static std::array<const char*, 2> environment = {"LIBPFM_ENCODE_INACTIVE=1", nullptr};
  void* handle = dlmopen(LM_ID_NEWLM, library_file, RTLD_NOW);
  if (handle == nullptr) return nullptr;
  auto* its_environ = static_cast<const char***>(dlsym(handle, "environ"));
  if (its_environ == nullptr) return nullptr;
  *its_environ = environment.data();
  return handle;
}

}  // namespace

const Result<Libpfm>& Libpfm::for_host() {
  const os::ProcessWide<LoadedLibpfm> loaded;
  if (!loaded->for_host) loaded->for_host = initialise(dlopen(library_file, RTLD_NOW | RTLD_LOCAL));
  return *loaded->for_host;
}

const Result<Libpfm>& Libpfm::for_any_cpu() {
  const os::ProcessWide<LoadedLibpfm> loaded;
  if (!loaded->for_any_cpu) loaded->for_any_cpu = initialise(load_for_any_cpu());
  return *loaded->for_any_cpu;
}

Result<Libpfm> Libpfm::initialise(void* handle) {
  if (handle == nullptr)
    return load_failure("libpfm.so.4 is missing: install libpfm4 for vendors' names");
  auto call = std::make_shared<Functions>();
  const bool usable = bind(handle, "pfm_initialize", call->initialize) &&
                      bind(handle, "pfm_strerror", call->strerror) &&
                      bind(handle, "pfm_get_os_event_encoding", call->get_os_event_encoding) &&
                      bind(handle, "pfm_get_pmu_info", call->get_pmu_info) &&
                      bind(handle, "pfm_get_event_info", call->get_event_info) &&
                      bind(handle, "pfm_get_event_attr_info", call->get_event_attr_info) &&
                      bind(handle, "pfm_get_event_next", call->get_event_next) &&
                      call->initialize() == PFM_SUCCESS;
  if (!usable) return load_failure("vendors' names need libpfm.so.4, which does not start here");
  for (int id = 0; id < most_pmus; ++id) {
    auto info = sized<pfm_pmu_info_t>();
    // The id may be outside our header's enum, so pass it as an int.
    const auto get_info = reinterpret_cast<pfm_err_t (*)(int, pfm_pmu_info_t*)>(
        reinterpret_cast<void*>(call->get_pmu_info));
    if (get_info(id, &info) == PFM_SUCCESS) call->pmus.push_back(info);
  }
  return Libpfm{std::move(call)};
}

Result<Libpfm::Encoded> Libpfm::encode(const std::string& name) const {
  const os::ProcessWide<LoadedLibpfm> lock;
  perf_event_attr attributes{};
  auto request = sized<pfm_perf_encode_arg_t>();
  request.attr = &attributes;
  const int status =
      call_->get_os_event_encoding(name.c_str(), PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
  if (status != PFM_SUCCESS) {
    return Error{.code = status == PFM_ERR_NOTFOUND ? Errc::not_found : Errc::invalid_argument,
                 .cause = call_->strerror(status)};
  }
  Encoded encoded{.type = attributes.type,
                  .config = attributes.config,
                  .config1 = attributes.config1,
                  .exclude_user = attributes.exclude_user != 0,
                  .exclude_kernel = attributes.exclude_kernel != 0};
  auto event = sized<pfm_event_info_t>();
  call_->get_event_info(request.idx, PFM_OS_NONE, &event);
  for (const pfm_pmu_info_t& pmu : call_->pmus) {
    if (pmu.pmu != event.pmu) continue;
    encoded.pmu = pmu.name;
    encoded.is_core = pmu.type == PFM_PMU_TYPE_CORE;
  }
  return encoded;
}

std::vector<Listing> Libpfm::events_of(std::string_view pmu) const {
  const os::ProcessWide<LoadedLibpfm> lock;
  std::vector<Listing> all;
  int index = -1;
  for (const pfm_pmu_info_t& known : call_->pmus) {
    if (pmu == known.name) index = known.first_event;
  }
  for (; index != -1; index = call_->get_event_next(index)) {
    auto event = sized<pfm_event_info_t>();
    if (call_->get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS) continue;
    const std::size_t before = all.size();
    for (int i = 0; i < event.nattrs; ++i) {
      auto mask = sized<pfm_event_attr_info_t>();
      if (call_->get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
          mask.type == PFM_ATTR_UMASK) {
        all.push_back({fmt::format("{}:{}", event.name, mask.name), "libpfm", mask.desc});
      }
    }
    if (all.size() == before) all.push_back({event.name, "libpfm", event.desc});
  }
  return all;
}

std::vector<std::string> Libpfm::detected_pmus() const {
  std::vector<std::string> names;
  for (const pfm_pmu_info_t& pmu : call_->pmus) {
    if (pmu.is_present != 0 && pmu.type == PFM_PMU_TYPE_CORE &&
        std::string_view{pmu.name} != "ix86arch") {
      names.emplace_back(pmu.name);
    }
  }
  return names;
}

}  // namespace perftally::events
