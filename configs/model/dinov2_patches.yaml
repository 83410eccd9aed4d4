# Sized for a CPU: the first blocks of a frozen DINOv2, whose patches still say where things are.

# The three inputs. Turning off either of the first two gives a control.
image: true
task_code: true
proprioception: true

raw_proprioception: false # False: standardised by the demos' mean and sd.
backbone: facebook/dinov2-small # A DINOv2 on the hub or in a folder, or timm/NAME.
layers: 4 # DINOv2 blocks to keep. Null: all.
frozen: true # A frozen encoder's features are computed once and cached.
feature: patches # patches, or cls: the CLS token scaled to length 1.
image_size: 112
antialias: true # When frames must be resized to image_size.
statistics: backbone # By which pixels are standardised: the backbone's own, or clip.
patch_width: 16 # Each patch is projected to this width.
task_code_width: 32
task_code_length: null # The length at which each code starts. Null: standard normal values.
train_task_code: true
hidden: [512, 512]
chunk: 8
gripper_by_sign: false # The last value of an action is left unscaled, and executed as -1 or 1.
clip: null # Executed values are kept within plus and minus this.
per_task: false # A whole probe for each task, with its own batches.
