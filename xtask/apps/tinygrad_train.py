"""Trains a small convolutional network on the back end that DEV names, and prints each step's loss."""

import random

from tinygrad import Context, Device, Tensor, TinyJit, nn

STEPS, BATCH, SIDE, CLASSES = 20, 32, 8, 4
# Values come from the host, so that every back end starts from the same ones.
RANDOM = random.Random(0)


def weights(*shape: int, count: int) -> Tensor:
    return Tensor([RANDOM.gauss(0, 0.2) for _ in range(count)]).reshape(shape).contiguous().realize()


def batch() -> tuple[Tensor, Tensor]:
    """Noise, with one bright row whose place is the class."""
    labels = [RANDOM.randrange(CLASSES) for _ in range(BATCH)]
    pixels = [
        RANDOM.gauss(float(pixel // SIDE == 2 * label), 0.5) for label in labels for pixel in range(SIDE * SIDE)
    ]
    return Tensor(pixels).realize(), Tensor(labels).realize()


def main() -> None:
    filters, dense = weights(8, 1, 3, 3, count=72), weights(72, CLASSES, count=72 * CLASSES)
    optimiser = nn.optim.SGD([filters, dense], lr=0.1, momentum=0.5)

    # From its third call on, this is a CUDA graph whose arguments change.
    @TinyJit
    def step(pixels: Tensor, labels: Tensor) -> Tensor:
        optimiser.zero_grad()
        features = pixels.reshape(BATCH, 1, SIDE, SIDE).conv2d(filters).relu().max_pool2d().flatten(1)
        loss = (features @ dense).sparse_categorical_crossentropy(labels).backward()
        return loss.realize(*optimiser.schedule_step())

    with Context(TRAINING=1):
        losses = [step(*batch()).item() for _ in range(STEPS)]
    print(type(Device.default.renderer).__name__, *losses)


if __name__ == "__main__":
    main()
