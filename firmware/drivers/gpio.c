#include "drivers/gpio.h"

#include "drivers/clock.h"
#include "generated/stm32h743.h"

enum { MODE_OUTPUT = 1, MODE_ALTERNATE = 2, SPEED_HIGH = 2, PULL_UP = 1, PULL_DOWN = 2, PORT_BYTES = 0x400 };

static gpio_registers *port_of(gpio_pin pin) {
    return (gpio_registers *)((uintptr_t)GPIOA + pin.port * (uintptr_t)PORT_BYTES);
}

static void set_field(volatile uint32_t *word, unsigned bits, unsigned index, uint32_t value) {
    *word = (*word & ~(((1u << bits) - 1) << bits * index)) | value << bits * index;
}

/* The mode comes last, so that the pin never drives a level or function that was not asked for. */
static void configure(gpio_pin pin, uint32_t mode, unsigned options) {
    gpio_registers *port = port_of(pin);
    set_field(&port->OTYPER, 1, pin.number, (options & GPIO_OPEN_DRAIN) != 0);
    set_field(&port->OSPEEDR, 2, pin.number, options & GPIO_FAST ? SPEED_HIGH : 0);
    set_field(&port->PUPDR, 2, pin.number,
              options & GPIO_PULL_UP     ? PULL_UP
              : options & GPIO_PULL_DOWN ? PULL_DOWN
                                         : 0);
    set_field(&port->MODER, 2, pin.number, mode);
}

void gpio_set(gpio_pin pin, bool active) {
    port_of(pin)->BSRR = (active != pin.active_low ? 1u : 1u << 16) << pin.number;
}

static void output(gpio_pin pin, bool active, unsigned options) {
    clock_enable(&RCC->AHB4ENR, 1u << pin.port);
    gpio_set(pin, active);
    configure(pin, MODE_OUTPUT, options);
}

void gpio_output(gpio_pin pin, bool active) { output(pin, active, 0); }

void gpio_open_drain(gpio_pin pin, bool active) { output(pin, active, GPIO_OPEN_DRAIN); }

void gpio_alternate(gpio_pin pin, unsigned options) {
    clock_enable(&RCC->AHB4ENR, 1u << pin.port);
    set_field(pin.number < 8 ? &port_of(pin)->AFRL : &port_of(pin)->AFRH, 4, pin.number % 8u, pin.function);
    configure(pin, MODE_ALTERNATE, options);
}
