// Takes conditions that synth has decided out of a resolved template.
import { Fields, fieldsOf } from './synth';

type Decided = Record<string, boolean>;

export function withoutConditions(template: Fields, decided: Decided): Fields {
  const { Conditions, Resources, ...rest } = template;
  const open = Object.entries(fieldsOf(Conditions)).filter(([name]) => !(name in decided));
  const resources = Object.entries(fieldsOf(Resources)).flatMap(([id, resource]) => {
    const { Condition, ...body } = fieldsOf(resource);
    const holds = decided[String(Condition)];
    return holds === false ? [] : [[id, chosen(holds ? body : resource, decided)]];
  });
  return { ...rest, ...(open.length ? { Conditions: Object.fromEntries(open) } : {}), Resources: Object.fromEntries(resources) };
}

/** Undefined stands for AWS::NoValue. */
function chosen(value: unknown, decided: Decided): unknown {
  if (Array.isArray(value)) return value.map((each) => chosen(each, decided)).filter((each) => each !== undefined);
  if (typeof value !== 'object' || value === null) return value;
  const choice = fieldsOf(value)['Fn::If'];
  if (Array.isArray(choice) && choice[0] in decided) {
    const branch = choice[decided[choice[0]] ? 1 : 2];
    return fieldsOf(branch).Ref === 'AWS::NoValue' ? undefined : chosen(branch, decided);
  }
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, chosen(each, decided)]));
}
