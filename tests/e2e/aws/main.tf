# A parcel tracker. calls.py names the API calls that make, change and delete each of these objects.

variable "release" { type = number }

variable "banner" {
  description = "What a commit changes that has nothing to do with the release."
  type        = string
}

variable "table_class" {
  description = "Public modules pass such a null on. The provider plans null, and then saves STANDARD."
  type        = string
  default     = null
}

# The provider's process has the proxy as its AWS_ENDPOINT_URL.
provider "aws" {
  region                  = "us-east-1"
  access_key              = "made-up"
  secret_key              = "made-up"
  skip_metadata_api_check = true
  max_retries             = 1 # The provider counts the first try, so one refusal fails the call.

  default_tags {
    tags = { Service = "parcels", ManagedBy = "terraform" }
  }
}

data "aws_caller_identity" "current" {}

# The network has generated ids and a generated name. No release changes it.

resource "aws_vpc" "depot" {
  cidr_block = "172.20.0.0/16"
}

resource "aws_subnet" "zone" {
  for_each          = { a = "172.20.1.0/24", b = "172.20.2.0/24" }
  vpc_id            = aws_vpc.depot.id
  availability_zone = "us-east-1${each.key}"
  cidr_block        = each.value
}

resource "aws_security_group" "scanners" {
  name_prefix = "scanners-"
  vpc_id      = aws_vpc.depot.id
}

# Release 2 adds a table, and the role's policy can be read only once that exists.

resource "aws_dynamodb_table" "data" {
  for_each     = toset(var.release < 2 ? ["parcels"] : ["parcels", "scans"])
  name         = each.key
  billing_mode = "PAY_PER_REQUEST"
  table_class  = var.table_class
  hash_key     = "barcode"

  attribute {
    name = "barcode"
    type = "S"
  }
}

data "aws_iam_policy_document" "trust" {
  statement {
    actions = ["sts:AssumeRole"]
    principals {
      type        = "AWS"
      identifiers = ["arn:aws:iam::${data.aws_caller_identity.current.account_id}:root"]
    }
  }
}

data "aws_iam_policy_document" "access" {
  statement {
    actions   = ["dynamodb:PutItem", "dynamodb:Query"]
    resources = values(aws_dynamodb_table.data)[*].arn
  }
}

resource "aws_iam_role" "tracker" {
  name               = "tracker"
  assume_role_policy = data.aws_iam_policy_document.trust.json
}

resource "aws_iam_role_policy" "access" {
  name   = "access"
  role   = aws_iam_role.tracker.id
  policy = data.aws_iam_policy_document.access.json
}

resource "aws_ecr_repository" "images" {
  name = "tracker"
}

# Each release renames the topic, which replaces it. Release 2 also deletes a log group.

resource "aws_sns_topic" "delivered" {
  name = "delivered-v${var.release}"
}

resource "aws_cloudwatch_event_rule" "sweep" {
  name                = "sweep"
  schedule_expression = "rate(${var.release + 1} hours)"
}

resource "aws_cloudwatch_log_group" "pilot" {
  count = var.release < 2 ? 1 : 0
  name  = "pilot"
}

resource "aws_cloudwatch_log_group" "tracker" {
  name              = "tracker"
  retention_in_days = [7, 14, 30][var.release - 1]
}

# This dependent is destroyed first, and its id is only its name, so state cannot show that it was replaced.

resource "aws_ssm_parameter" "settings" {
  name  = "settings"
  type  = "String"
  value = "settings-of-release-${var.release}"
}

resource "aws_cloudwatch_log_stream" "startup" {
  name           = "startup"
  log_group_name = aws_cloudwatch_log_group.tracker.name

  lifecycle {
    replace_triggered_by = [aws_ssm_parameter.settings.value]
  }
}

# No refresh can read the token back, and a refused update of it is saved in state all the same.

resource "aws_ssm_parameter" "token" {
  name             = "token"
  type             = "SecureString"
  value_wo         = "token-of-release-${var.release}"
  value_wo_version = var.release
}

resource "aws_api_gateway_api_key" "courier" {
  name       = "courier"
  depends_on = [aws_cloudwatch_event_rule.sweep]

  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [aws_ssm_parameter.token.value_wo_version]
  }
}

# The deployment is created first, and waits for much else, so that many faults come between it and its trigger.
# What it waits for is created first too, so none of that may be a named object that a fault can leave tainted.

resource "aws_api_gateway_rest_api" "tracker" {
  name        = "tracker"
  description = "Release ${var.release}"
}

resource "aws_api_gateway_resource" "parcels" {
  rest_api_id = aws_api_gateway_rest_api.tracker.id
  parent_id   = aws_api_gateway_rest_api.tracker.root_resource_id
  path_part   = "parcels"
}

resource "aws_api_gateway_method" "list" {
  rest_api_id   = aws_api_gateway_rest_api.tracker.id
  resource_id   = aws_api_gateway_resource.parcels.id
  http_method   = "GET"
  authorization = "AWS_IAM"
}

resource "aws_api_gateway_integration" "list" {
  rest_api_id = aws_api_gateway_rest_api.tracker.id
  resource_id = aws_api_gateway_resource.parcels.id
  http_method = aws_api_gateway_method.list.http_method
  type        = "MOCK"
}

resource "aws_api_gateway_deployment" "current" {
  rest_api_id = aws_api_gateway_rest_api.tracker.id
  depends_on = [
    aws_api_gateway_integration.list,
    aws_cloudwatch_event_rule.sweep,
    aws_iam_role_policy.access,
  ]

  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [aws_api_gateway_rest_api.tracker]
  }
}

resource "aws_api_gateway_stage" "live" {
  rest_api_id   = aws_api_gateway_rest_api.tracker.id
  deployment_id = aws_api_gateway_deployment.current.id
  stage_name    = "live"
}

resource "aws_ssm_parameter" "banner" {
  name  = "banner"
  type  = "String"
  value = var.banner
}

# A smoke test. The apply reads it last, and can fail here with every object in place.

data "aws_sns_topic" "smoke_test" {
  name       = aws_sns_topic.delivered.name
  depends_on = [aws_api_gateway_stage.live]
}

output "topic" {
  value = data.aws_sns_topic.smoke_test.arn
}
