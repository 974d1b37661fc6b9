// Makes `reboot "0 tryboot"` set the Raspberry Pi firmware's one-shot tryboot flag.
// Raspberry Pi's own kernel does that; Debian's does not.
#include <linux/module.h>
#include <linux/of.h>
#include <linux/reboot.h>
#include <linux/string.h>
#include <soc/bcm2835/raspberrypi-firmware.h>

enum { TAG_SET_REBOOT_FLAGS = 0x00038064, FLAG_TRYBOOT = 1 };

static int before_reboot(struct notifier_block *self, unsigned long action, void *argument) {
    if (!argument || !strstr(argument, "tryboot")) return NOTIFY_DONE;

    struct device_node *node = rpi_firmware_find_node();
    struct rpi_firmware *firmware = node ? rpi_firmware_get(node) : NULL;
    u32 flags = FLAG_TRYBOOT;
    int status = firmware ? rpi_firmware_property(firmware, TAG_SET_REBOOT_FLAGS, &flags, sizeof flags) : -ENODEV;
    pr_emerg("tryboot: asked the firmware, status %d\n", status);
    if (firmware) rpi_firmware_put(firmware);
    of_node_put(node);
    return NOTIFY_DONE;
}

// Ahead of the firmware's own driver, which announces the reboot to it.
static struct notifier_block notifier = {.notifier_call = before_reboot, .priority = 1};

static int __init start(void) { return register_reboot_notifier(&notifier); }

module_init(start);
MODULE_DESCRIPTION("Raspberry Pi tryboot flag");
MODULE_LICENSE("GPL");  // The kernel offers its firmware calls to GPL modules only.
