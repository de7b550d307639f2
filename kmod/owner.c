/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "owner.h"

#include <linux/fs.h>
#include <linux/module.h>
#include <linux/percpu.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "commands.h"

struct owner {
  struct pid* process;
  struct perftally_holding __percpu* holdings;
};

static bool is_calling(const struct owner* owner) { return task_tgid(current) == owner->process; }

static int open_device(struct inode* inode, struct file* file) {
  struct owner* owner = kzalloc(sizeof(*owner), GFP_KERNEL_ACCOUNT);

  if (owner == NULL) return -ENOMEM;
  owner->holdings = alloc_percpu_gfp(struct perftally_holding, GFP_KERNEL_ACCOUNT);
  if (owner->holdings == NULL) {
    kfree(owner);
    return -ENOMEM;
  }
  owner->process = get_pid(task_tgid(current));
  file->private_data = owner;
  return nonseekable_open(inode, file);
}

static long handle_ioctl(struct file* file, unsigned command, unsigned long address) {
  const struct owner* owner = file->private_data;
  void __user* user = (void __user*)address;
  const bool answers = (_IOC_DIR(command) & _IOC_READ) != 0;
  const size_t size = _IOC_SIZE(command);
  union perftally_argument argument;
  int result;

  if (size > sizeof(argument) || !perftally_is_command(command)) return -ENOTTY;
  if (!is_calling(owner)) return -EPERM;
  if (copy_from_user(&argument, user, size) != 0) return -EFAULT;
  /* Check that the result can be copied back before claiming anything. */
  if (command == PERFTALLY_CLAIM && copy_to_user(user, &argument, size) != 0) return -EFAULT;
  result = perftally_run(command, &argument, owner->holdings);
  if (result == 0 && answers && copy_to_user(user, &argument, size) != 0) return -EFAULT;
  return result;
}

static void let_go_of_everything(const struct owner* owner) {
  unsigned cpu;

  for_each_possible_cpu(cpu) {
    union perftally_argument argument = {.set = {.cpu = cpu, .counters = U64_MAX}};

    if (READ_ONCE(per_cpu_ptr(owner->holdings, cpu)->counters) == 0) continue;
    /* An offline CPU has already released its counters. */
    if (perftally_run(PERFTALLY_RELEASE, &argument, owner->holdings) == -EIO) {
      pr_warn_ratelimited("cannot restore a counter of CPU %u yet\n", cpu);
    }
  }
}

/* Runs at each close, and when a process dies. The release callback is too late: it waits for
 * the last descriptor, which a forked child may keep open. */
static int flush_device(struct file* file, fl_owner_t files __always_unused) {
  if (is_calling(file->private_data)) let_go_of_everything(file->private_data);
  return 0;
}

static int release_device(struct inode* inode __always_unused, struct file* file) {
  struct owner* owner = file->private_data;

  let_go_of_everything(owner); /* One thread may have claimed while another closed. */
  put_pid(owner->process);
  free_percpu(owner->holdings);
  kfree(owner);
  return 0;
}

static const struct file_operations operations = {
    .owner = THIS_MODULE,
    .open = open_device,
    .unlocked_ioctl = handle_ioctl,
    .compat_ioctl = compat_ptr_ioctl,
    .flush = flush_device,
    .release = release_device,
};

struct miscdevice perftally_device = {
    .minor = MISC_DYNAMIC_MINOR, .name = "perftally", .fops = &operations, .mode = 0600};
