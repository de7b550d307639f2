// SPDX-License-Identifier: MIT OR GPL-2.0
// The few fields of the kernel's structures that we read. libbpf finds their offsets by name.
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
  const char* name;
  __u64 id;
};

struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
};

struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
  struct cgroup_root* root;
  __u16 subtree_ss_mask;
};

struct cgroup_root {
  int hierarchy_id;
  struct cgroup cgrp;
};

struct css_set {
  struct cgroup* dfl_cgrp;
};

struct upid {
  int nr;
};

struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct signal_struct {
  int nr_threads;
};

struct task_struct {
  unsigned int flags;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  struct signal_struct* signal;
  struct css_set* cgroups;
};

struct bpf_iter__task {
  struct task_struct* task;
};

#pragma clang attribute pop

enum cgroup_subsys_id { perf_event_cgrp_id };
enum { PF_EXITING = 4 };
