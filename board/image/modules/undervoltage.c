// Asks the Raspberry Pi's firmware whether the supply has dipped. Debian's kernel is built without the driver for that,
// so this one offers the same file as Raspberry Pi OS does: in0_lcrit_alarm, of the monitor called rpi_volt.
#include <linux/device.h>
#include <linux/hwmon.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/workqueue.h>
#include <soc/bcm2835/raspberrypi-firmware.h>

enum {
    FORGET_PAST_FLAGS = 0xffff,
    HAS_DIPPED = 1 << 16,  // since the flags were last forgotten
    ASK_EVERY_S = 2,       // doorsill reads the answer every second, so it misses none
};

static struct device *monitor;
static struct rpi_firmware *firmware;
static int answer = -ENODEV;  // 1 after a dip, 0 without one, or why it is not known

static void ask(struct work_struct *work) {
    u32 flags = FORGET_PAST_FLAGS;
    int status = rpi_firmware_property(firmware, RPI_FIRMWARE_GET_THROTTLED, &flags, sizeof flags);
    WRITE_ONCE(answer, status < 0 ? status : !!(flags & HAS_DIPPED));
    schedule_delayed_work(to_delayed_work(work), ASK_EVERY_S * HZ);
}
static DECLARE_DELAYED_WORK(asking, ask);

static ssize_t in0_lcrit_alarm_show(struct device *device, struct device_attribute *attribute, char *text) {
    int known = READ_ONCE(answer);
    return known < 0 ? known : sysfs_emit(text, "%d\n", known);
}
static DEVICE_ATTR_RO(in0_lcrit_alarm);
static struct attribute *monitor_attrs[] = {&dev_attr_in0_lcrit_alarm.attr, NULL};
ATTRIBUTE_GROUPS(monitor);

static int __init start(void) {
    struct device_node *node = rpi_firmware_find_node();
    firmware = node ? rpi_firmware_get(node) : NULL;
    of_node_put(node);
    monitor = hwmon_device_register_with_groups(NULL, "rpi_volt", NULL, monitor_groups);
    if (firmware && !IS_ERR(monitor)) schedule_delayed_work(&asking, 0);
    return PTR_ERR_OR_ZERO(monitor);
}

module_init(start);
MODULE_DESCRIPTION("Raspberry Pi undervoltage flag");
MODULE_LICENSE("GPL");  // The kernel offers its firmware calls to GPL modules only.
