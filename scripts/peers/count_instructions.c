/* A QEMU plug-in that counts the instructions which a program runs between two calls of getppid. At the second, it
 * writes the address of each block of code, and the count for it, to standard error. Debian ships no header for
 * plug-ins, so the few calls that it needs are declared here. */
#include <stdint.h>
#include <stdio.h>

enum { AARCH64_GETPPID = 173, MOST_BLOCKS = 1 << 21 };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*translated)(uint64_t, void *));
void qemu_plugin_register_vcpu_tb_exec_cb(void *code, void (*ran)(unsigned, void *), int flags, void *given);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void (*called)(uint64_t, unsigned, int64_t));
uint64_t qemu_plugin_tb_vaddr(const void *code);
size_t qemu_plugin_tb_n_insns(const void *code);

int qemu_plugin_version = PLUGIN_VERSION;

typedef struct {
    uint64_t address, length, runs;
} Block;

static Block blocks[MOST_BLOCKS];
static int block_count, marks;

static void ran(unsigned core, void *block) { ((Block *)block)->runs++; }

static void translated(uint64_t id, void *code) {
    Block *block = blocks + block_count++ % MOST_BLOCKS;
    *block = (Block){qemu_plugin_tb_vaddr(code), qemu_plugin_tb_n_insns(code)};
    qemu_plugin_register_vcpu_tb_exec_cb(code, ran, 0, block);
}

static void called(uint64_t id, unsigned core, int64_t number) {
    if (number != AARCH64_GETPPID) return;
    for (Block *block = blocks; block < blocks + MOST_BLOCKS; block++) {
        if (marks && block->runs) fprintf(stderr, "block %lx %lu\n", block->address, block->runs * block->length);
        block->runs = 0;
    }
    marks++;
}

int qemu_plugin_install(uint64_t id) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_vcpu_syscall_cb(id, called);
    return 0;
}
